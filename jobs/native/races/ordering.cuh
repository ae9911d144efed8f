// Whether one thread's access is ordered before another's, from how many barriers each has passed.
#pragma once

#include "race_state.h"
#include "arena.cuh"

// A stamp is 45 bits: the thread, its count of block barriers, and its count of warp barriers since the last.
enum { WARP_BITS = 7, BARRIER_BITS = 14, THREAD_BITS = 24, STAMP_BITS = WARP_BITS + BARRIER_BITS + THREAD_BITS };
enum { MOST_WARP_BARRIERS = (1 << WARP_BITS) - 1, MOST_BARRIERS = (1 << BARRIER_BITS) - 1 };
enum page_space { THREAD_CLOCKS, BLOCK_STATES, SHARED_BITS, BYTE_CELLS, HALF_CELLS, WORD_CELLS };

INLINE uint32_t thread_of(u64 stamp) { return stamp >> (WARP_BITS + BARRIER_BITS) & ((1 << THREAD_BITS) - 1); }
INLINE uint32_t barriers_of(u64 stamp) { return stamp >> WARP_BITS & MOST_BARRIERS; }
INLINE uint32_t clock_of(u64 stamp) { return stamp & ((1 << (WARP_BITS + BARRIER_BITS)) - 1); }
INLINE uint32_t block_size() { return blockDim.x * blockDim.y * blockDim.z; }

struct block_state {
    uint32_t used_atomic, grid_barriers, most_barriers;
    // At each of the grid's barriers, all clocks of the block jump past the highest. These are the last two jumps.
    uint32_t barriers_at[2];
};

// The thread that a callback runs in.
struct actor {
    const handle *h;
    launch_state *launch;
    uint32_t slot, thread, flags;
};

INLINE race_state &state_of(const actor &me) { return *(race_state *)me.h->state; }

INLINE void raise_flag(const actor &me, uint32_t flags) {
    if ((fresh(me.launch->flags) & flags) == flags) return;
    atomicOr(&me.launch->flags, flags);
    __threadfence();
}

// False for a thread that is not checked.
INLINE bool identify(void *userdata, actor &me) {
    me.h = (const handle *)userdata;
    if (!me.h || !me.h->arena) return false;
    me.slot = grid_id() % LAUNCH_SLOTS;
    me.launch = &state_of(me).launches[me.slot];
    u64 grid = fresh(me.launch->grid_id);
    if (!grid && !(grid = atomicCAS(&me.launch->grid_id, 0ull, grid_id() + 1)))
        atomicAdd(&state_of(me).grid_count, 1u);
    const u64 block = ((u64)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const bool is_child = grid && grid != grid_id() + 1;
    if (is_child || block >= (1 << THREAD_BITS) / block_size()) {
        raise_flag(me, is_child ? HAS_CHILD_GRIDS : TOO_MANY_THREADS);
        return false;
    }
    me.thread = block * block_size() + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    me.flags = fresh(me.launch->flags);
    return true;
}

template <class T> INLINE T *element(const actor &me, page_space space, uint32_t index) {
    const uint32_t per_page = RACE_PAGE_BYTES / sizeof(T);
    T *page = (T *)find_page(*me.h, me.slot, space, index / per_page, RACE_PAGE_BYTES);
    return page ? page + index % per_page : nullptr;
}

INLINE block_state *block_of(const actor &me, uint32_t thread) {
    return element<block_state>(me, BLOCK_STATES, thread / block_size());
}

// In a cooperative launch, the clock that the block's last grid barrier has set for all of its threads.
INLINE uint32_t least_clock(const actor &me, uint32_t thread) {
    const block_state *block = grid_workspace() ? block_of(me, thread) : nullptr;
    return block ? fresh(block->barriers_at[fresh(block->grid_barriers) % 2]) << WARP_BITS : 0;
}

INLINE uint32_t later_of(uint32_t one, uint32_t other) { return one > other ? one : other; }

// False where the arena had no room for the thread's clock.
INLINE bool stamp_now(const actor &me, uint32_t thread, u64 &stamp) {
    stamp = (u64)thread << (WARP_BITS + BARRIER_BITS);
    if (!(me.flags & HAS_BARRIERS)) return true;
    const uint32_t *clock = element<uint32_t>(me, THREAD_CLOCKS, thread);
    if (clock) stamp |= later_of(fresh(*clock), least_clock(me, thread));
    return clock;
}

// The counts stop at their limits: one that wrapped around would make ordered accesses look like a race.
INLINE void count_barrier(void *userdata, distance reach, uint32_t flags) {
    actor me;
    if (!identify(userdata, me)) return;
    raise_flag(me, HAS_BARRIERS | flags);
    uint32_t *clock = element<uint32_t>(me, THREAD_CLOCKS, me.thread);
    if (!clock) return;
    const uint32_t now = later_of(fresh(*clock), least_clock(me, me.thread));
    if (reach == SAME_WARP && (now & MOST_WARP_BARRIERS) < MOST_WARP_BARRIERS) publish(*clock, now + 1);
    if (reach != SAME_WARP && barriers_of(now) < MOST_BARRIERS) {
        publish(*clock, (barriers_of(now) + 1) << WARP_BITS);
        block_state *block = grid_workspace() ? block_of(me, me.thread) : nullptr;
        if (block) atomicMax(&block->most_barriers, barriers_of(now) + 1);
    }
    if (flags) __threadfence(); // Others read this clock where the counts are uneven.
}

// One thread of each block does the atomic of grid.sync(), while the others wait at barriers that may go unseen.
INLINE void count_grid_barrier(const actor &me) {
    block_state *block = block_of(me, me.thread);
    if (!block) return;
    raise_flag(me, HAS_BARRIERS);
    const uint32_t count = fresh(block->grid_barriers) + 1;
    const uint32_t highest = later_of(fresh(block->most_barriers), barriers_of(least_clock(me, me.thread)));
    publish(block->barriers_at[count % 2], highest + (highest < MOST_BARRIERS));
    publish(block->grid_barriers, count);
    __threadfence();
}

INLINE distance distance_between(uint32_t one, uint32_t other) {
    if (one / block_size() != other / block_size()) return OTHER_BLOCK;
    return one % block_size() / 32 == other % block_size() / 32 ? SAME_WARP : SAME_BLOCK;
}

INLINE bool is_in_my_cluster(uint32_t thread) {
    const uint32_t block = thread / block_size();
    const uint3 size = cluster_size();
    return block % gridDim.x / size.x == blockIdx.x / size.x &&
           block / gridDim.x % gridDim.y / size.y == blockIdx.y / size.y &&
           block / gridDim.x / gridDim.y / size.z == blockIdx.z / size.z;
}

INLINE bool is_before_grid_barrier(const actor &me, u64 earlier) {
    if (!grid_workspace()) return false;
    const block_state *mine = block_of(me, me.thread), *theirs = block_of(me, thread_of(earlier));
    if (!mine || !theirs) return true;
    const uint32_t passed = fresh(mine->grid_barriers);
    if (passed && barriers_of(earlier) == MOST_BARRIERS) raise_flag(me, TOO_MANY_BARRIERS);
    return passed && (barriers_of(earlier) == MOST_BARRIERS ||
                      barriers_of(earlier) < fresh(theirs->barriers_at[passed % 2]));
}

// In doubt it is ordered: a race that is reported must be real.
OUT_OF_LINE bool is_ordered(const actor &me, u64 earlier, u64 mine) {
    const uint32_t other = thread_of(earlier);
    if (other == me.thread) return true;
    const distance apart = distance_between(other, me.thread);
    if (apart == OTHER_BLOCK) {
        if (is_before_grid_barrier(me, earlier)) return true;
        if (!(me.flags & HAS_CLUSTER_BARRIERS && is_in_my_cluster(other))) return false;
    } else if (apart == SAME_WARP ? clock_of(earlier) != clock_of(mine)
                                  : barriers_of(earlier) != barriers_of(mine)) {
        return true;
    }
    if (barriers_of(earlier) == MOST_BARRIERS ||
        (apart == SAME_WARP && (mine & MOST_WARP_BARRIERS) == MOST_WARP_BARRIERS)) {
        raise_flag(me, TOO_MANY_BARRIERS);
        return true;
    }
    if (!(me.flags & (UNEVEN_IN_BLOCK | (apart == SAME_WARP ? UNEVEN_IN_WARP : 0)))) return false;
    // Equal counts prove nothing here. But the other thread cannot have met this one unless its clock has moved.
    u64 since;
    if (!stamp_now(me, other, since)) return true;
    return apart == SAME_WARP ? clock_of(since) != clock_of(earlier) : barriers_of(since) != barriers_of(earlier);
}
