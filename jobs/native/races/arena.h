/* The device memory of a patch: zeroed pages, handed out by key. The host and the GPU share this layout. */
#pragma once

#include <stdint.h>

typedef unsigned long long u64; /* As CUDA's atomics name it. */

enum { PAGE_LIMIT = 1 << 16, TABLE_BITS = 17, LAUNCH_SLOTS = 1 << 12 };

/* A page's key holds the launch's slot, a space that the patch defines, and a number in that space. */
enum { KEY_SPACE_SHIFT = 48, KEY_SLOT_SHIFT = 52 };

struct page_entry {
    u64 key;
    uint32_t page; /* From 1. It is 0 while the thread that entered the key still fetches a page. */
    uint32_t unused;
};

/* Zeroed before each launch, like the patch's own state, which follows it. */
struct arena {
    uint32_t used, is_full;
    struct page_entry table[1 << TABLE_BITS];
};

/* What the callbacks get. The launches of a graph run at once and share it, each with the slot of its grid id. */
struct handle {
    struct arena *arena;
    void *state;
    char *pages;
    uint32_t capacity, option;
};
