// The GPU's side of the arena. The tests compile it for the CPU, with stand-ins for CUDA's built-ins.
#pragma once

#include <sanitizer_patching.h>

#include "arena.h"

#define INLINE static __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__ // Large and used often: inlined, it doubles the build's time.
#define CALLBACK extern "C" __device__ __noinline__ SanitizerPatchResult

enum { MOST_PROBES = 64, MOST_POLLS = 1 << 16 };
enum access_kind : uint32_t { READ, WRITE, ATOMIC };

INLINE access_kind kind_of(uint32_t flags) {
    bool reads = flags & SANITIZER_MEMORY_DEVICE_FLAG_READ, writes = flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE;
    return reads && writes ? ATOMIC : writes ? WRITE : READ;
}

INLINE bool is_prefetch(uint32_t flags) { return flags & 0x8; } // Older headers have no name for it.

// What another thread may just have written must not come from this multiprocessor's cache.
template <class T> INLINE T fresh(const T &value) { return *(const volatile T *)&value; }

template <class T> INLINE void publish(T &place, T value) { *(volatile T *)&place = value; }

INLINE void set_bits(uint32_t &word, uint32_t bits) {
    if ((fresh(word) & bits) != bits) atomicOr(&word, bits);
}

INLINE u64 scrambled(u64 value) { return (value ^ value >> 29) * 0x9E3779B97F4A7C15ull; }

// Null once the arena is full. `was_added` tells the one thread that added the page its index.
INLINE char *find_page(const handle &h, uint32_t slot, uint32_t space, u64 number, uint32_t page_bytes,
                       int *was_added = nullptr) {
    const u64 key = (u64)slot << KEY_SLOT_SHIFT | (u64)(space + 1) << KEY_SPACE_SHIFT | number;
    for (uint32_t probe = 0; probe < MOST_PROBES; ++probe) {
        page_entry &entry = h.arena->table[((scrambled(key) >> (64 - TABLE_BITS)) + probe) % (1 << TABLE_BITS)];
        u64 found = fresh(entry.key);
        if (!found && fresh(h.arena->used) >= h.capacity) break;
        if (!found && !(found = atomicCAS(&entry.key, 0ull, key))) {
            const uint32_t index = atomicAdd(&h.arena->used, 1u);
            publish(entry.page, index + 1);
            if (was_added && index < h.capacity) *was_added = index;
            found = key;
        }
        if (found != key) continue;
        uint32_t page = fresh(entry.page);
        for (int poll = 0; !page && poll < MOST_POLLS; ++poll) page = fresh(entry.page);
        if (!page || page > h.capacity) break;
        return h.pages + (u64)(page - 1) * page_bytes;
    }
    set_bits(h.arena->is_full, 1);
    return nullptr;
}
