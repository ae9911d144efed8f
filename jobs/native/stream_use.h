/* Notices whether a program does anything that the stream check would have to look at. */
#pragma once

#include <sanitizer.h>

#include "launching_module.h"

enum stream_use { SEVERAL_STREAMS, ASYNC_HOST_COPY };

/* The library that includes this file writes it down. */
static void note_stream_use(enum stream_use use);

/* PyTorch's blocking copy is an asynchronous one and a wait, with none of the user's code between them. */
static __thread int awaits_pytorch;
static int threads_awaiting_pytorch;

static int is_from_pytorch(void) { return strstr(launching_module(), "/libtorch_cuda.") != NULL; }

/* The driver waits for a copy to or from pageable memory, or stages it. */
static int is_pinned(uint64_t address) {
    static CUresult (*get_attributes)(unsigned, CUpointer_attribute *, void **, CUdeviceptr);
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    if (!get_attributes) get_attributes = driver_function("cuPointerGetAttributes");
    return get_attributes && !get_attributes(1, &attribute, (void *[]){&type}, address) &&
           type == CU_MEMORYTYPE_HOST;
}

static Sanitizer_StreamHandle stream_given_work(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId event,
                                                const void *data) {
    if (domain == SANITIZER_CB_DOMAIN_LAUNCH && event == SANITIZER_CBID_LAUNCH_BEGIN)
        return ((const Sanitizer_LaunchData *)data)->hStream;
    if (domain == SANITIZER_CB_DOMAIN_GRAPHS && event == SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN)
        return ((const Sanitizer_GraphLaunchData *)data)->hStream;
    if (domain == SANITIZER_CB_DOMAIN_MEMSET) return ((const Sanitizer_MemsetData *)data)->hStream;
    return domain == SANITIZER_CB_DOMAIN_MEMCPY ? ((const Sanitizer_MemcpyData *)data)->hDstStream : NULL;
}

static void follow_stream_use(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId event, const void *data) {
    static Sanitizer_StreamHandle first;
    const Sanitizer_StreamHandle stream = stream_given_work(domain, event, data);
    const Sanitizer_MemcpyData *copy = data;
    if (awaits_pytorch && (stream || domain == SANITIZER_CB_DOMAIN_SYNCHRONIZE)) {
        if (stream || !is_from_pytorch()) note_stream_use(ASYNC_HOST_COPY);
        awaits_pytorch = 0;
        __sync_fetch_and_sub(&threads_awaiting_pytorch, 1);
    }
    if (domain == SANITIZER_CB_DOMAIN_MEMCPY && copy->isAsync &&
        (is_pinned(copy->srcAddress) || is_pinned(copy->dstAddress))) {
        if ((awaits_pytorch = is_from_pytorch())) __sync_fetch_and_add(&threads_awaiting_pytorch, 1);
        else note_stream_use(ASYNC_HOST_COPY);
    }
    const Sanitizer_StreamHandle earlier = __sync_val_compare_and_swap(&first, NULL, stream);
    if (earlier && stream && earlier != stream) note_stream_use(SEVERAL_STREAMS);
}

__attribute__((destructor)) static void note_last_copy(void) {
    if (threads_awaiting_pytorch) note_stream_use(ASYNC_HOST_COPY);
}
