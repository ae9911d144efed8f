/* The memory that a launch touches. A patched kernel's comes from `footprints.cu`. Of a vendor library's, only
   its pointer arguments are known, and that it wrote there if the bytes changed. */
#pragma once

#include <generated_cuda_meta.h>

#include "arena_host.h"
#include "footprints.h"
#include "operations.h"

enum { POINTER_LIMIT = 16, PEEK_BYTES = 256, PAGES_AT_ONCE = 256 };

struct peek {
    u64 address;
    size_t bytes;
    char before[PEEK_BYTES];
};

static struct peek peeks[POINTER_LIMIT];
static int peek_count;
static void **launch_arguments, **launch_extras;

static void note_arguments(const Sanitizer_CallbackData *call) {
    launch_arguments = launch_extras = NULL;
    if (call->callbackSite != SANITIZER_API_ENTER) return;
    if (starts_with(call->functionName, "cuLaunchKernelEx")) {
        const struct {
            void *config, *function, **arguments, **extras;
        } *given = call->functionParams;
        launch_arguments = given->arguments;
        launch_extras = given->extras;
    } else if (starts_with(call->functionName, "cuLaunchKernel")) {
        const cuLaunchKernel_params *given = call->functionParams;
        launch_arguments = given->kernelParams;
        launch_extras = given->extra;
    }
}

static void peek_at_pointers(const char *argument, size_t bytes, Sanitizer_StreamHandle stream) {
    for (size_t at = 0; at + sizeof(u64) <= bytes && peek_count < POINTER_LIMIT; at += sizeof(u64)) {
        struct peek *peek = &peeks[peek_count];
        memcpy(&peek->address, argument + at, sizeof(u64));
        const struct allocation within = allocation_at(peek->address);
        int is_known = !within.bytes || within.place != ON_DEVICE;
        for (int i = 0; i < peek_count; ++i) is_known |= peeks[i].address == peek->address;
        const u64 left = within.start + within.bytes - peek->address;
        peek->bytes = left < PEEK_BYTES ? left : PEEK_BYTES;
        if (!is_known && !sanitizerMemcpyDeviceToHost(peek->before, (void *)peek->address, peek->bytes, stream))
            ++peek_count;
    }
}

static void peek_before(const Sanitizer_LaunchData *launch) {
    static CUresult (*describe)(CUfunction, size_t, size_t *, size_t *);
    const char *buffer = NULL;
    size_t offset, bytes = 0;
    for (void **extra = launch_extras; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *(size_t *)extra[1];
    if (buffer) peek_at_pointers(buffer, bytes, launch->hStream);
    if (!describe) describe = driver_function("cuFuncGetParamInfo");
    for (size_t i = 0; launch_arguments && describe && !describe(launch->function, i, &offset, &bytes); ++i)
        peek_at_pointers(launch_arguments[i], bytes, launch->hStream);
}

/* Nothing else runs meanwhile, so a change is this kernel's. */
static void peek_after(struct operation *kernel, Sanitizer_StreamHandle stream, int has_ended) {
    for (const struct peek *peek = peeks; peek < peeks + peek_count; ++peek) {
        char after[PEEK_BYTES];
        add_range(kernel, ARGUMENT, peek->address, peek->address + 1);
        if (!has_ended || sanitizerMemcpyDeviceToHost(after, (void *)peek->address, peek->bytes, stream)) continue;
        for (size_t i = 0; i < peek->bytes; ++i)
            if (after[i] != peek->before[i]) add_range(kernel, WRITES, peek->address + i, peek->address + i + 1);
    }
    peek_count = 0;
}

static void add_marked_bytes(struct operation *kernel, u64 page, const u64 *bits) {
    const enum use use = page % FOOTPRINT_SPAN;
    for (u64 word = 0, start = page - use; word < FOOTPRINT_SPAN / 64; ++word, start += 64)
        for (u64 left = bits[word]; left;) {
            const u64 carried = left + (left & -left); /* Adding its lowest bit clears the lowest run of ones. */
            add_range(kernel, use, start + __builtin_ctzll(left),
                      start + (carried ? __builtin_ctzll(carried) : 64));
            left &= carried;
        }
}

/* False if the launch failed. */
static int read_footprints(struct operation *kernel, const struct device_arena *arena,
                           Sanitizer_StreamHandle stream) {
    static struct footprints footprints;
    static u64 bits[PAGES_AT_ONCE][FOOTPRINT_PAGE_BYTES / sizeof(u64)];
    uint32_t pages;
    int is_full;
    if (!read_usage(arena, stream, &pages, &is_full) ||
        (pages && sanitizerMemcpyDeviceToHost(&footprints, arena->handle.state, pages * sizeof(u64), stream)))
        return 0;
    if (is_full) say_gap_once("memory");
    for (uint32_t first = 0; first < pages; first += PAGES_AT_ONCE) {
        const uint32_t count = pages - first < PAGES_AT_ONCE ? pages - first : PAGES_AT_ONCE;
        if (sanitizerMemcpyDeviceToHost(bits, arena->handle.pages + first * sizeof *bits, count * sizeof *bits,
                                        stream))
            return 0;
        for (uint32_t i = 0; i < count; ++i) add_marked_bytes(kernel, footprints.pages[first + i], bits[i]);
    }
    return !clear_arena(arena, pages, stream);
}
