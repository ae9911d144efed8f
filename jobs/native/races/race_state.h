/* What the race patch tells the host. */
#pragma once

#include "arena.h"

enum { RACE_PAGE_BYTES = 48 << 10, SITE_LIMIT = 1 << 14, REPORT_LIMIT = 1 << 10 };

enum launch_flag {
    /* What went unchecked, in the order of GAP_NAMES in races.c. */
    TOO_MANY_THREADS = 1 << 0,
    TOO_MANY_SITES = 1 << 1,
    TOO_MANY_REPORTS = 1 << 2,
    TOO_MANY_BARRIERS = 1 << 3,
    HAS_CHILD_GRIDS = 1 << 4,
    /* How the launch synchronizes. Threads that take part in different barriers count them differently. */
    HAS_BARRIERS = 1 << 8,
    UNEVEN_IN_BLOCK = 1 << 9,
    UNEVEN_IN_WARP = 1 << 10,
    HAS_CLUSTER_BARRIERS = 1 << 11,
    USES_HEAP = 1 << 12,
};

/* The handle's option: what to put into shared memory that is read before it is written. */
enum shared_fill { NO_FILL, FILL_ZEROS, FILL_POISON };

enum distance { SAME_WARP, SAME_BLOCK, OTHER_BLOCK };

struct launch_state {
    u64 grid_id; /* From 1. */
    u64 stored; /* With a fill: a digest of all that the launch stored in global memory. */
    uint32_t flags, unused;
};

/* An instruction that has accessed memory. */
struct site {
    u64 pc;
    uint32_t shared_end, inverted_shared_start; /* Both 0 if it touched no shared memory. */
};

/* Two accesses that nothing orders, the earlier first. Or one read of unwritten shared memory, twice. */
struct report {
    u64 key, address, pc[2];
    uint32_t thread[2], kind[2];
    uint32_t slot, size, distance, is_shared, is_same_value, follows_atomic;
};

struct race_state {
    uint32_t report_count, grid_count;
    struct launch_state launches[LAUNCH_SLOTS];
    struct report reports[REPORT_LIMIT];
    struct site sites[SITE_LIMIT];
};
