/* The file whose code made the current CUDA call. It tells a library's kernels from the user's. */
#pragma once

#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

enum { FRAME_LIMIT = 48 };

static inline int starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static inline void *driver_function(const char *name) {
    return dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
}

static inline int is_launch_layer(const Dl_info *frame) {
    static const char *const LAYERS[] = {"/libcuda.", "/libcudart", "/libsanitizer-", "/libcupti"};
    Dl_info own;
    dladdr(LAYERS, &own);
    for (size_t i = 0; i < sizeof LAYERS / sizeof *LAYERS; ++i)
        if (strstr(frame->dli_fname, LAYERS[i])) return 1;
    return frame->dli_fbase == own.dli_fbase;
}

static inline const char *launching_module(void) {
    void *frames[FRAME_LIMIT];
    Dl_info caller;
    for (int i = 0, count = backtrace(frames, FRAME_LIMIT); i < count; ++i)
        if (dladdr(frames[i], &caller) && !is_launch_layer(&caller)) return caller.dli_fname;
    return "";
}
