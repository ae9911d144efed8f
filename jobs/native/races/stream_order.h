/* What CUDA guarantees about the order of work in streams, as vector clocks. The caller holds `order_lock`. */
#pragma once

#include "modules.h"

enum { STREAM_LIMIT = 256, EVENT_LIMIT = 1 << 15 };

/* For each stream, how many of its operations are known to have ended. */
struct clock {
    uint32_t ended[STREAM_LIMIT];
};

struct stream {
    Sanitizer_StreamHandle handle; /* Null once it is destroyed. */
    CUcontext context;
    enum { NON_BLOCKING, BLOCKING, LEGACY } kind;
    uint32_t count;
    struct clock clock;
};

struct event {
    CUevent handle;
    struct clock clock;
};

static pthread_mutex_t order_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct stream streams[STREAM_LIMIT];
static struct clock host_clock; /* One for all threads, since how they order each other cannot be seen. */
static void *events;
static int stream_count, event_count;

static void say_gap_once(const char *name) {
    static const char *said[32];
    size_t at = 0;
    while (at < 31 && said[at] && strcmp(said[at], name)) ++at;
    if (!said[at]) say("gap %s", said[at] = name);
}

static void join(struct clock *into, const struct clock *other) {
    for (int i = 0; i < stream_count; ++i)
        if (other->ended[i] > into->ended[i]) into->ended[i] = other->ended[i];
}

/* With no context, of every context. */
static void host_waits_for_context(CUcontext context) {
    for (int i = 0; i < stream_count; ++i)
        if (!context || streams[i].context == context) join(&host_clock, &streams[i].clock);
}

static struct stream *known_stream(Sanitizer_StreamHandle handle) {
    for (int i = 0; handle && i < stream_count; ++i)
        if (streams[i].handle == handle) return &streams[i];
    return NULL;
}

static struct stream *vacant_stream(void) {
    for (int i = 0; i < stream_count; ++i)
        if (!streams[i].handle && host_clock.ended[i] >= streams[i].count) return &streams[i];
    return stream_count < STREAM_LIMIT ? &streams[stream_count++] : NULL;
}

/* Null if there are too many. All work so far then counts as ended, which can hide a race but make none up. */
static struct stream *stream_for(CUcontext context, CUstream public, Sanitizer_StreamHandle handle) {
    struct stream *stream = known_stream(handle);
    if (stream) return stream;
    if (!handle || !(stream = vacant_stream())) {
        say_gap_once("streams");
        host_waits_for_context(NULL);
        return NULL;
    }
    CUresult (*get_flags)(CUstream, unsigned *) = driver_function("cuStreamGetFlags");
    Sanitizer_StreamHandle legacy = NULL;
    unsigned flags = 0;
    sanitizerGetStreamHandle(context, NULL, &legacy);
    if (get_flags && public) get_flags(public, &flags);
    *stream = (struct stream){.handle = handle,
                              .context = context,
                              .count = stream->count,
                              .kind = handle == legacy                 ? LEGACY
                                      : flags & CU_STREAM_NON_BLOCKING ? NON_BLOCKING
                                                                       : BLOCKING};
    return stream;
}

/* What is submitted now follows all that the host has waited for. The legacy stream and the blocking ones
   also wait for each other. */
static struct clock *clock_now(struct stream *stream) {
    join(&stream->clock, &host_clock);
    for (struct stream *other = streams; stream->kind != NON_BLOCKING && other < streams + stream_count; ++other)
        if (other->context == stream->context && other->kind != NON_BLOCKING && other->kind != stream->kind)
            join(&stream->clock, &other->clock);
    return &stream->clock;
}

static uint32_t submit_to(struct stream *stream) {
    return clock_now(stream)->ended[stream - streams] = ++stream->count;
}

static void host_waits_for_stream(struct stream *stream) {
    if (stream) join(&host_clock, clock_now(stream));
}

static void forget_event(CUevent handle) {
    struct event *event = find_by_pointer(&events, handle);
    if (!event) return;
    tdelete(event, &events, by_first_pointer);
    free(event);
    --event_count;
}

static void record_event(CUevent handle, struct stream *stream) {
    forget_event(handle);
    struct event *event = stream && event_count < EVENT_LIMIT ? malloc(sizeof *event) : NULL;
    if (!event) {
        say_gap_once("streams");
        host_waits_for_context(NULL);
        return;
    }
    *event = (struct event){handle, *clock_now(stream)};
    tsearch(event, &events, by_first_pointer);
    ++event_count;
}

static void wait_for_event(struct clock *waiter, CUevent handle) {
    const struct event *event = find_by_pointer(&events, handle);
    if (event) join(waiter, &event->clock);
}
