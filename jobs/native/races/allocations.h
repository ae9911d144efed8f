/* The program's allocations, so that a report can say where in one an address lies. */
#pragma once

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <sanitizer.h>

struct allocation {
    uint64_t start, bytes;
    enum { ON_DEVICE, PINNED, REGISTERED } place;
};

static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;
static void *allocations;

static int by_overlap(const void *one, const void *other) {
    const struct allocation *left = one, *right = other;
    return left->start + left->bytes <= right->start ? -1 : right->start + right->bytes <= left->start;
}

/* It has no bytes if there is none. */
static struct allocation allocation_at(uint64_t address) {
    pthread_mutex_lock(&allocations_lock);
    struct allocation **found =
        tfind(&(struct allocation){.start = address, .bytes = 1}, &allocations, by_overlap);
    struct allocation copy = found ? **found : (struct allocation){0};
    pthread_mutex_unlock(&allocations_lock);
    return copy;
}

static void replace_allocations(struct allocation range, int keep) {
    pthread_mutex_lock(&allocations_lock);
    for (struct allocation **found; (found = tfind(&range, &allocations, by_overlap));) {
        struct allocation *removed = *found;
        tdelete(removed, &allocations, by_overlap);
        free(removed);
    }
    struct allocation *added = keep ? malloc(sizeof *added) : NULL;
    if (added) tsearch(memcpy(added, &range, sizeof range), &allocations, by_overlap);
    pthread_mutex_unlock(&allocations_lock);
}

static void follow_allocations(Sanitizer_CallbackId event, const Sanitizer_ResourceMemoryData *memory,
                               int is_registered) {
    const int is_host = event == SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC;
    if (is_host || event == SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC ||
        event == SANITIZER_CBID_RESOURCE_MEMORY_ALLOC_ASYNC) {
        if (memory->size && !(memory->flags & SANITIZER_MEMORY_FLAG_PEER))
            replace_allocations((struct allocation){memory->address, memory->size,
                                                    !is_host        ? ON_DEVICE
                                                    : is_registered ? REGISTERED
                                                                    : PINNED},
                                1);
    } else if (event == SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE ||
               event == SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE ||
               event == SANITIZER_CBID_RESOURCE_MEMORY_FREE_ASYNC) {
        replace_allocations((struct allocation){.start = memory->address, .bytes = 1}, 0);
    }
}
