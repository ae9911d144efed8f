// Needs Hopper or later. With an argument, a block's partner is in its own cluster.
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

__global__ void __cluster_dims__(2) exchange(int *scratch, int *out, int partner) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    scratch[i] = i;
    cg::this_cluster().sync();
    out[i] = scratch[i ^ partner * blockDim.x];
}

int main(int argc, char **) {
    int *values;
    cudaMalloc(&values, 2 * 8 * 64 * sizeof(int));
    exchange<<<8, 64>>>(values, values + 8 * 64, argc > 1 ? 1 : 2);
    return cudaDeviceSynchronize();
}
