/* Which bytes a launch reads, writes and updates atomically: a bit for each, in pages of the arena. */
#pragma once

#include "arena.h"

enum { FOOTPRINT_PAGE_BYTES = 1 << 14, FOOTPRINT_SPAN = FOOTPRINT_PAGE_BYTES * 8 };

struct footprints {
    u64 pages[PAGE_LIMIT]; /* For each page, the address at which its span starts, plus the kind of access. */
};
