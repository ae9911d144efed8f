/* The host's side of the arena: one for each context, with a size that is fixed when it is made. */
#pragma once

#include "arena.h"
#include "modules.h"

enum { SHARE_OF_DEVICE = 32, LEAST_PAGES = 256 };

struct device_arena {
    CUcontext context;
    struct handle handle, *on_device; /* There, a second one without an arena follows it. */
    size_t state_bytes, page_bytes;
};

static struct device_arena arenas[CONTEXT_LIMIT];

static SanitizerResult clear_arena(const struct device_arena *arena, size_t pages, Sanitizer_StreamHandle stream) {
    SanitizerResult result =
        sanitizerMemset(arena->handle.arena, 0, sizeof(struct arena) + arena->state_bytes, stream);
    if (!result && pages) result = sanitizerMemset(arena->handle.pages, 0, pages * arena->page_bytes, stream);
    return result ? result : sanitizerStreamSynchronize(stream);
}

static int make_arena(struct device_arena *arena, uint32_t option, Sanitizer_StreamHandle stream) {
    CUresult (*total_memory)(size_t *, CUdevice) = driver_function("cuDeviceTotalMem_v2");
    struct handle handles[2] = {0};
    const size_t fixed = (sizeof handles + sizeof(struct arena) + arena->state_bytes + 4095) / 4096 * 4096;
    size_t bytes = 0;
    if (total_memory) total_memory(&bytes, 0);
    size_t pages = bytes / SHARE_OF_DEVICE / arena->page_bytes;
    pages = pages > PAGE_LIMIT ? PAGE_LIMIT : pages < LEAST_PAGES ? LEAST_PAGES : pages;
    char *memory = NULL;
    while (sanitizerAlloc(arena->context, (void **)&memory, fixed + pages * arena->page_bytes))
        if ((pages /= 4) < LEAST_PAGES) return 0;
    struct arena *table = (struct arena *)(memory + sizeof handles);
    handles[0] = arena->handle = (struct handle){table, table + 1, memory + fixed, pages, option};
    if (sanitizerMemcpyHostToDeviceAsync(memory, handles, sizeof handles, stream) ||
        clear_arena(arena, pages, stream))
        return 0;
    arena->on_device = (struct handle *)memory;
    return 1;
}

/* Null if the GPU has no room for one. */
static struct device_arena *arena_for(CUcontext context, size_t state_bytes, size_t page_bytes, uint32_t option,
                                      Sanitizer_StreamHandle stream) {
    struct device_arena *vacant = NULL;
    for (struct device_arena *each = arenas; each < arenas + CONTEXT_LIMIT; ++each) {
        if (each->context == context) return each->on_device ? each : NULL;
        if (!each->context) vacant = each;
    }
    if (!vacant) return NULL;
    *vacant = (struct device_arena){.context = context, .state_bytes = state_bytes, .page_bytes = page_bytes};
    return make_arena(vacant, option, stream) ? vacant : NULL;
}

/* Every launch of a patched kernel needs this, checked or not: in a graph it faults without. The nodes of one
   graph may all get what the last was given. Returns whether the launch will be checked. */
static int attach_arena(const Sanitizer_LaunchData *launch, const struct device_arena *arena, int is_wanted) {
    const struct handle *handle =
        arena && arena->context == launch->context ? arena->on_device + !is_wanted : NULL;
    return !sanitizerSetLaunchCallbackData(launch->hLaunch, launch->function, launch->hStream, handle) && handle &&
           is_wanted;
}

static void forget_arena(CUcontext context) {
    for (int i = 0; i < CONTEXT_LIMIT; ++i)
        if (arenas[i].context == context) arenas[i] = (struct device_arena){0};
}

/* Waits for the launch. False if it failed. */
static int read_usage(const struct device_arena *arena, Sanitizer_StreamHandle stream, uint32_t *pages,
                      int *is_full) {
    uint32_t usage[2];
    if (sanitizerStreamSynchronize(stream) ||
        sanitizerMemcpyDeviceToHost(usage, arena->handle.arena, sizeof usage, stream))
        return 0;
    *pages = usage[0] < arena->handle.capacity ? usage[0] : arena->handle.capacity;
    *is_full = usage[1];
    return 1;
}
