/* A frame of backtrace(), as addr2line takes it. */
#pragma once

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

/* The file that holds `address`, or null. Safe in a signal handler. */
static inline const char *module_offset(void *address, Dl_info *symbol, size_t *offset) {
    static char executable[PATH_MAX];
    struct link_map *module;
    if (!dladdr1(address, symbol, (void **)&module, RTLD_DL_LINKMAP)) return NULL;
    *offset = (size_t)address - module->l_addr - 1; /* A return address may belong to the line after its call. */
    if (*module->l_name) return module->l_name;
    return *executable || readlink("/proc/self/exe", executable, sizeof executable - 1) > 0 ? executable : "";
}
