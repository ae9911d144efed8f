// Ways to keep a GPU waiting, for `gpudoctor trace -- examples/slow.cu MODE`. `graph` and `pinned` are fixed twins.
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

constexpr int SMALL = 256, LARGE = 16 << 20;

template <int Steps>
__global__ void iterate(float* values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float value = values[i];
    for (int step = 0; step < Steps; ++step) value = value * 0.999f + 0.5f;
    values[i] = value;
}

template <int Steps>
void launch(float* values, int n, cudaStream_t stream = nullptr) {
    iterate<Steps><<<(n + 255) / 256, 256, 0, stream>>>(values, n);
}

void prepare_on_the_host(int milliseconds) {
    auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
    while (std::chrono::steady_clock::now() < end) {}
}

void replay_as_a_graph(float* values) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 200; ++i) launch<1>(values, SMALL, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&replay, graph, 0);
    for (int i = 0; i < 100; ++i) cudaGraphLaunch(replay, stream);
}

int main(int argc, char** argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    int rounds = argc > 2 ? atoi(argv[2]) : 20;
    std::vector<float> pageable(LARGE);
    float *values, *scratch, *pinned;
    cudaMalloc(&values, LARGE * sizeof(float));
    cudaMemset(values, 0, LARGE * sizeof(float));
    if (mode == "launches") {
        for (int i = 0; i < 1000 * rounds; ++i) launch<1>(values, SMALL);
    } else if (mode == "graph") {
        replay_as_a_graph(values);
    } else if (mode == "sync") {
        for (int i = 0; i < 250 * rounds; ++i) {
            launch<1>(values + i % SMALL, 1);
            cudaMemcpy(&pageable[i % SMALL], values + i % SMALL, sizeof(float), cudaMemcpyDeviceToHost);
        }
    } else if (mode == "pageable") {
        for (int i = 0; i < rounds; ++i) {
            cudaMemcpy(values, pageable.data(), LARGE * sizeof(float), cudaMemcpyHostToDevice);
            launch<1>(values, LARGE);
        }
    } else if (mode == "pinned") {
        cudaMallocHost(&pinned, LARGE * sizeof(float));
        for (int i = 0; i < rounds; ++i) {
            cudaMemcpyAsync(values, pinned, LARGE * sizeof(float), cudaMemcpyHostToDevice);
            launch<1>(values, LARGE);
        }
    } else if (mode == "allocation") {
        for (int i = 0; i < 5 * rounds; ++i) {
            cudaMalloc(&scratch, LARGE * sizeof(float));
            launch<1>(scratch, LARGE);
            cudaFree(scratch);
        }
    } else if (mode == "host") {
        for (int i = 0; i < rounds; ++i) {
            prepare_on_the_host(10);
            cudaMemsetAsync(values, 0, LARGE * sizeof(float));
            launch<1>(values, LARGE);
        }
    } else if (mode == "kernel") {
        for (int i = 0; i < rounds; ++i) {
            launch<1>(values, LARGE);
            launch<8000>(values, LARGE);
        }
    } else {
        puts("Modes: launches, graph, sync, pageable, pinned, allocation, host, kernel");
        return 2;
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
