// Races between streams, and with the host, each with a twin that is right:
//   gpudoctor triage -- examples/streams.cu event
//   gpudoctor triage -- examples/streams.cu event fixed
#include <cstdio>
#include <cstring>

constexpr int COUNT = 1 << 16, BYTES = COUNT * sizeof(int), THREADS = 256, BLOCKS = COUNT / THREADS;

__global__ void produce(int *values) { values[blockIdx.x * blockDim.x + threadIdx.x] = 21; }

__global__ void consume(const int *values, int *doubled) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    doubled[i] = 2 * values[i];
}

__global__ void every_other(int *values, int parity) { values[2 * (blockIdx.x * blockDim.x + threadIdx.x) + parity] = parity; }

int main(int argc, char **argv) {
    auto is = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    bool fixed = argc > 2;
    int *values, *doubled, *host, result = 0;
    cudaMalloc(&values, BYTES);
    cudaMalloc(&doubled, BYTES);
    cudaMallocHost(&host, BYTES);
    memset(host, 0, BYTES);
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEvent_t produced;
    cudaEventCreate(&produced);
    cudaMemset(values, 0, BYTES);
    cudaDeviceSynchronize();

    if (is("event")) {
        produce<<<BLOCKS, THREADS, 0, first>>>(values);
        cudaEventRecord(produced, first);
        if (fixed) cudaStreamWaitEvent(second, produced);
        consume<<<BLOCKS, THREADS, 0, second>>>(values, doubled);
    } else if (is("default")) {  // The default stream does not wait for a non-blocking one.
        produce<<<BLOCKS, THREADS, 0, first>>>(values);
        if (fixed) cudaStreamSynchronize(first);
        cudaMemcpy(&result, values, sizeof result, cudaMemcpyDeviceToHost);
    } else if (is("read")) {
        produce<<<BLOCKS, THREADS, 0, first>>>(values);
        cudaMemcpyAsync(host, values, BYTES, cudaMemcpyDeviceToHost, first);
        if (fixed) cudaStreamSynchronize(first);
        result = host[COUNT - 1];
    } else if (is("reuse")) {
        cudaMemcpyAsync(values, host, BYTES, cudaMemcpyHostToDevice, first);
        cudaEventRecord(produced, first);
        if (fixed) cudaEventSynchronize(produced);
        host[0] = 1;
    } else if (is("interleaved")) {  // Two streams may share a buffer, but no element.
        every_other<<<BLOCKS / 2, THREADS, 0, first>>>(values, 0);
        every_other<<<BLOCKS / 2, THREADS, 0, second>>>(values, fixed);
    } else {
        puts("usage: streams event|default|read|reuse|interleaved [fixed]");
        return 2;
    }

    cudaError_t status = cudaDeviceSynchronize();
    printf("%s, result = %d\n", cudaGetErrorName(status), result);
    return status != cudaSuccess;
}
