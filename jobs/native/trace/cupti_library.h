/* Finds a libcupti that works in this process, and subscribes to it. */
#pragma once

#include <link.h>

#include "cupti_abi.h"
#include "trace_files.h"

static struct cupti cupti;
static void *subscriber;
static const char *refusal = "no libcupti was found";
static int is_taken; /* By another profiler. */

static int succeeds(int result) {
    if (result && cupti.GetResultString(result, &refusal)) refusal = "CUPTI failed";
    is_taken |= result == ALREADY_SUBSCRIBED;
    return !result;
}

static int subscribe_to(const char *path, call_handler *handler) {
    void *library = dlopen(path, RTLD_NOW);
    uint32_t version;
    if (!library) return 0;
#define LOOK_UP(name, ...)                                                                                        \
    if (!(cupti.name = dlsym(library, "cupti" #name))) return refusal = "its libcupti is older than CUDA 11.8", 0;
    CUPTI_FUNCTIONS(LOOK_UP)
    if (!succeeds(cupti.GetVersion(&version))) return 0;
    if (version >= FIRST_UNKNOWN_VERSION) return refusal = "its libcupti is newer than this gpudoctor knows", 0;
    if (!succeeds(cupti.Subscribe(&subscriber, handler, NULL))) return 0;
    say_status("library %s\n", path);
    return 1;
}

static int take_if_cupti(struct dl_phdr_info *module, size_t size, void *path) {
    (void)size;
    return strstr(module->dlpi_name, "/libcupti") && snprintf(path, PATH_MAX, "%s", module->dlpi_name);
}

/* A process can have only one working copy, so one that the program has loaded is the only choice. */
static int subscribe(call_handler *handler) {
    char path[PATH_MAX];
    if (dl_iterate_phdr(take_if_cupti, path)) return subscribe_to(path, handler);
    for (const char *rest = getenv("GPUDOCTOR_CUPTI"); rest && *rest && !is_taken; rest += strspn(rest, ":")) {
        int length = strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s", length, rest);
        if (length && subscribe_to(path, handler)) return 1;
        rest += length;
    }
    return 0;
}
