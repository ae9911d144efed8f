// Faults that compute-sanitizer cannot see, each with a twin that is right:
//   gpudoctor triage -- examples/races.cu sum
//   gpudoctor triage -- examples/races.cu sum fixed
#include <cstdio>
#include <cstring>

#include <cooperative_groups.h>

namespace cg = cooperative_groups;
constexpr int BLOCKS = 8, THREADS = 128, COUNT = BLOCKS * THREADS;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void sum(const int *in, int *out, bool fixed) {
    if (fixed) atomicAdd(out, in[thread_index()]);
    else *out += in[thread_index()];
}

// In place, a thread overwrites what its neighbor has yet to read.
__global__ void smooth(const int *in, int *out) {
    int i = thread_index();
    int next = in[(i + 1) % COUNT];
    out[i] = (in[i] + next) / 2;
}

__global__ void barrier(int *scratch, int *out, bool fixed) {
    scratch[thread_index()] = threadIdx.x;
    if (fixed) __syncthreads();
    out[thread_index()] = scratch[thread_index() ^ 64];
}

__global__ void warp(int *scratch, int *out, bool fixed) {
    scratch[thread_index()] = threadIdx.x;
    if (fixed) __syncwarp();
    out[thread_index()] = scratch[thread_index() ^ 1];
}

__global__ void tile(int *scratch, int *out, bool fixed) {
    auto eight = cg::tiled_partition<8>(cg::this_thread_block());
    scratch[thread_index()] = threadIdx.x;
    eight.sync();
    out[thread_index()] = scratch[thread_index() ^ (fixed ? 4 : 32)];
}

__global__ void grid(int *scratch, int *out, bool fixed) {
    cg::this_grid().sync();
    scratch[thread_index()] = threadIdx.x;
    if (fixed) cg::this_grid().sync();
    else __syncthreads();
    out[thread_index()] = scratch[thread_index() ^ THREADS];
}

__global__ void scope(int *out, bool fixed) {
    if (fixed) atomicAdd(out, 1);
    else atomicAdd_block(out, 1);
}

// Neighboring bytes are no conflict. The same byte is.
__global__ void bytes(char *out, bool fixed) { out[fixed ? thread_index() : thread_index() / 2] = threadIdx.x; }

// Every thread stores the same value, which is benign.
__global__ void flag(int *out) { *out = 1; }

// The last block to arrive adds up. That is right, and beyond what the check can judge.
__global__ void fence(int *scratch, int *out) {
    if (threadIdx.x) return;
    scratch[blockIdx.x] = blockIdx.x;
    __threadfence();
    if (atomicAdd(out + 1, 1) != gridDim.x - 1) return;
    __threadfence();
    for (int i = 0; i < gridDim.x; ++i) out[0] += scratch[i];
}

__global__ void unwritten(const int *in, int *out, int count, bool fixed) {
    __shared__ int values[THREADS];
    if (threadIdx.x < count) values[threadIdx.x] = in[thread_index()];
    else if (fixed) values[threadIdx.x] = 0;
    __syncthreads();
    out[thread_index()] = values[THREADS - 1 - threadIdx.x];
}

// It reads unwritten shared memory too, and then drops the value.
__global__ void discarded(const int *in, int *out, int count) {
    __shared__ volatile int values[THREADS];
    if (threadIdx.x < count) values[threadIdx.x] = in[thread_index()];
    __syncthreads();
    int mirrored = THREADS - 1 - threadIdx.x, value = values[mirrored];
    out[thread_index()] = mirrored < count ? value : 0;
}

__global__ void overrun(const int *in, int *out, int shift) {
    __shared__ int left[THREADS], right[THREADS];
    left[threadIdx.x] = in[thread_index()];
    right[threadIdx.x] = -1;
    __syncthreads();
    int value = left[threadIdx.x + shift];
    out[thread_index()] = value + right[THREADS - 1 - threadIdx.x];
}

int main(int argc, char **argv) {
    auto is = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    bool fixed = argc > 2;
    static int host[COUNT];
    for (int i = 0; i < COUNT; ++i) host[i] = i % 7;
    int *in, *out;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemset(out, 0, sizeof host);
    void *arguments[] = {&in, &out, &fixed};

    if (is("sum")) sum<<<BLOCKS, THREADS>>>(in, out, fixed);
    else if (is("smooth")) smooth<<<BLOCKS, THREADS>>>(in, fixed ? out : in);
    else if (is("barrier")) barrier<<<BLOCKS, THREADS>>>(in, out, fixed);
    else if (is("warp")) warp<<<BLOCKS, THREADS>>>(in, out, fixed);
    else if (is("tile")) tile<<<BLOCKS, THREADS>>>(in, out, fixed);
    else if (is("grid")) cudaLaunchCooperativeKernel((void *)grid, BLOCKS, THREADS, arguments);
    else if (is("scope")) scope<<<BLOCKS, THREADS>>>(out, fixed);
    else if (is("bytes")) bytes<<<BLOCKS, THREADS>>>((char *)out, fixed);
    else if (is("flag")) flag<<<BLOCKS, THREADS>>>(out);
    else if (is("fence")) fence<<<BLOCKS, THREADS>>>(in, out);
    else if (is("unwritten")) unwritten<<<BLOCKS, THREADS>>>(in, out, 100, fixed);
    else if (is("discarded")) discarded<<<BLOCKS, THREADS>>>(in, out, 100);
    else if (is("overrun")) overrun<<<BLOCKS, THREADS>>>(in, out, fixed ? 0 : 1);
    else if (is("graph")) {
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
        smooth<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(in, out);
        sum<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(in, out, fixed);
        cudaStreamEndCapture(cudaStreamPerThread, &graph);
        cudaGraphInstantiateWithFlags(&runnable, graph, 0);
        for (int i = 0; i < 2; ++i) cudaGraphLaunch(runnable, cudaStreamPerThread);
    } else {
        puts("usage: races sum|smooth|barrier|warp|tile|grid|scope|bytes|flag|fence|graph [fixed]\n"
             "       races unwritten|discarded|overrun [fixed]");
        return 2;
    }

    cudaError_t status = cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("%s, out[0] = %d\n", cudaGetErrorName(status), host[0]);
    return status != cudaSuccess;
}
