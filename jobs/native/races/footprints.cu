// The patch of the stream check. It marks each byte of global memory that a launch touches.
#include "arena.cuh"
#include "footprints.h"

INLINE void mark(const handle *h, u64 address, uint32_t size, access_kind kind) {
    if (!h || !h->arena || !size || size > 32) return;
    int added = -1;
    auto *bits = (uint32_t *)find_page(*h, 0, kind, address / FOOTPRINT_SPAN, FOOTPRINT_PAGE_BYTES, &added);
    if (added >= 0) ((footprints *)h->state)->pages[added] = address - address % FOOTPRINT_SPAN + kind;
    // An access is aligned to its size, so its bits lie in one word.
    if (bits) set_bits(bits[address % FOOTPRINT_SPAN / 32], ~0u >> (32 - size) << address % 32);
}

CALLBACK on_global_access(void *h, uint64_t, void *address, uint32_t size, uint32_t flags, const void *) {
    if (!is_prefetch(flags)) mark((handle *)h, (u64)address, size, kind_of(flags));
    return SANITIZER_PATCH_SUCCESS;
}

CALLBACK on_async_copy(void *h, uint64_t, void *source, uint32_t, uint32_t size) {
    if (source) mark((handle *)h, (u64)source, size, READ);
    return SANITIZER_PATCH_SUCCESS;
}
