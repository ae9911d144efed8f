// What the race patch needs of the GPU beyond CUDA C++.
#pragma once

#include "arena.cuh"

INLINE u64 grid_id() {
    u64 id;
    asm("mov.u64 %0, %%gridid;" : "=l"(id));
    return id;
}

// Where grid.sync() counts the blocks that have arrived. It is 0 unless the launch is cooperative.
INLINE u64 grid_workspace() {
    uint32_t high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    return (u64)high << 32 | low;
}

INLINE uint32_t shared_memory_bytes() {
    uint32_t bytes;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(bytes));
    return bytes;
}

INLINE uint3 cluster_size() {
    uint3 size = {1, 1, 1};
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctaid.x;" : "=r"(size.x));
    asm("mov.u32 %0, %%cluster_nctaid.y;" : "=r"(size.y));
    asm("mov.u32 %0, %%cluster_nctaid.z;" : "=r"(size.z));
#endif
    return size;
}

INLINE void store_shared_byte(uint32_t address, uint32_t value) {
    asm volatile("st.volatile.shared.u8 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}
