// Correct programs for timing the race check: races matmul|saxpy|histogram|tiny
#include <cstring>

constexpr int SIDE = 512, TILE = 16, COUNT = 1 << 22, BINS = 256;

__global__ void matmul(const float *a, const float *b, float *c) {
    __shared__ float rows[TILE][TILE], columns[TILE][TILE];
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    float sum = 0;
    for (int start = 0; start < SIDE; start += TILE) {
        rows[threadIdx.y][threadIdx.x] = a[y * SIDE + start + threadIdx.x];
        columns[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * SIDE + x];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += rows[threadIdx.y][k] * columns[k][threadIdx.x];
        __syncthreads();
    }
    c[y * SIDE + x] = sum;
}

__global__ void saxpy(const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += 2 * x[i];
}

__global__ void histogram(int *bins) {
    __shared__ int counts[BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&counts[(blockIdx.x + threadIdx.x * threadIdx.x) % BINS], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

int main(int, char **argv) {
    float *x;
    cudaMalloc(&x, 2 * COUNT * sizeof(float));
    cudaMemset(x, 0, 2 * COUNT * sizeof(float));
    auto times = [&](const char *name, int count) { return strcmp(argv[1], name) ? 0 : count; };
    for (int i = times("matmul", 3); i--;)
        matmul<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(x, x, x + COUNT);
    for (int i = times("saxpy", 100); i--;) saxpy<<<COUNT / 256, 256>>>(x, x + COUNT);
    for (int i = times("histogram", 3); i--;) histogram<<<COUNT / BINS, BINS>>>((int *)x);
    for (int i = times("tiny", 2000); i--;) saxpy<<<4, 256>>>(x, x + COUNT);
    return cudaDeviceSynchronize();
}
