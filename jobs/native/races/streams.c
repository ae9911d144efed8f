/* The stream check. It runs each kernel and copy alone, and reports two that touch the same memory though
   nothing in the program orders them. Without a patch it only serializes them, and watches the host. */
#define _GNU_SOURCE
#include "subscribing.h"

#include "host_watch.h"
#include "kernel_memory.h"

enum { HOST_RANGE_LIMIT = 16 };
static const struct hook HOOKS[] = {{3, "on_global_access", 0}, {14, "on_async_copy", 1}, {0, NULL, 0}};

/* Before these return, the driver waits for the whole device. */
static const char *const WAITS_FOR_ALL[] = {"cuMemFree_", "cuMemFreeHost", "cuMemHostUnregister",
                                            "cuMemUnmap", "cuCtxDestroy",  "cuDevicePrimaryCtxReset"};
/* A stream that waits for one of these could wait for ever, were it serialized. */
static const char *const SIGNALS[] = {"cuStreamWaitValue", "cuStreamBatchMemOp", "cuWaitExternalSemaphores"};

/* The launch, the copy or the whole graph that this thread is submitting. */
static __thread struct {
    struct operation *operation;
    struct device_arena *arena;
    struct {
        struct range bytes;
        int is_target;
    } host[HOST_RANGE_LIMIT];
    int host_count, orders_unseen, is_registering, is_in_graph;
    double began_s;
    Sanitizer_StreamHandle to_drain;
} now;
static int has_given_up;

static void give_up(const char *gap) {
    has_given_up = 1;
    say_gap_once(gap);
}

static void begin_operation(const char *name) {
    if (is_out_of_time()) give_up("sampled");
    now.operation = has_given_up ? NULL : new_operation(name);
    now.arena = NULL;
    now.host_count = now.orders_unseen = 0;
    now.began_s = now_s();
}

static void make_room_for_operation(void) {
    end_watches_of_ended_copies();
    drop_ended_operations();
    if (pending_count < PENDING_LIMIT) return;
    say_gap_once("window"); /* The oldest quarter counts as ended. */
    for (int i = 0; i < PENDING_LIMIT / 4; ++i) host_clock.ended[pending[i]->stream] = pending[i]->number;
    make_room_for_operation();
}

static void end_operation(CUcontext context, CUstream public, Sanitizer_StreamHandle handle, int host_waits) {
    struct operation *operation = now.operation;
    if (!operation) return;
    now.operation = NULL;
    pthread_mutex_lock(&order_lock);
    if (now.orders_unseen) {
        host_waits_for_context(NULL);
        say_gap_once("signals");
    }
    make_room_for_operation();
    struct stream *stream = stream_for(context, public, handle);
    if (stream) add_operation(operation, stream);
    else free_operation(operation);
    for (int i = 0; stream && i < now.host_count; ++i)
        watch_copy(operation, now.host[i].bytes, now.host[i].is_target);
    if (host_waits || now.orders_unseen) host_waits_for_stream(stream);
    spent_s += now_s() - now.began_s;
    pthread_mutex_unlock(&order_lock);
}

static void add_rows(enum use use, u64 address, u64 width, u64 rows, u64 pitch) {
    for (u64 row = 0; address && row < (pitch == width ? 1 : rows); ++row)
        add_range(now.operation, use, address + row * pitch,
                  address + row * pitch + (pitch == width ? rows : 1) * width);
}

/* Of a copy in three dimensions only the first slice is known, and the host is watched on one range of bytes. */
static void add_side_of_copy(const Sanitizer_MemcpyData *copy, enum use use, int is_host, u64 address, u64 pitch) {
    const u64 rows = copy->height ? copy->height : 1,
              width = rows > 1 || copy->depth > 1 ? copy->width : copy->size;
    if (is_host && allocation_at(address).place == ON_DEVICE) return; /* Pageable, so not in use after the call. */
    if (copy->depth > 1 || (is_host && rows > 1 && pitch != width)) say_gap_once("pitched");
    add_rows(use, address, width, rows, pitch);
    if (is_host && copy->isAsync && now.host_count < HOST_RANGE_LIMIT) {
        now.host[now.host_count].bytes = (struct range){address, address + (pitch == width ? rows : 1) * width};
        now.host[now.host_count++].is_target = use == WRITES;
    }
}

/* Returns whether the host waits for it. */
static int add_copy(const Sanitizer_MemcpyData *copy) {
    const int is_on_host = copy->direction == SANITIZER_MEMCPY_DIRECTION_HOST_TO_HOST;
    const int from_host = is_on_host || copy->direction == SANITIZER_MEMCPY_DIRECTION_HOST_TO_DEVICE;
    const int to_host = is_on_host || copy->direction == SANITIZER_MEMCPY_DIRECTION_DEVICE_TO_HOST;
    add_side_of_copy(copy, READS, from_host, copy->srcAddress, copy->srcPitch);
    add_side_of_copy(copy, WRITES, to_host, copy->dstAddress, copy->dstPitch);
    return is_on_host ||
           (copy->isAsync ? to_host && allocation_at(copy->dstAddress).place == ON_DEVICE : from_host || to_host);
}

static void add_memset(const Sanitizer_MemsetData *set) {
    add_rows(WRITES, set->address, set->width, set->height ? set->height : 1, set->pitch);
}

static void use_arena_of(CUcontext context, Sanitizer_StreamHandle stream) {
    if (getenv("GPUDOCTOR_PATCH"))
        now.arena = arena_for(context, sizeof(struct footprints), FOOTPRINT_PAGE_BYTES, 0, stream);
}

static void add_kernel(const Sanitizer_LaunchData *launch, int in_graph) {
    const struct module *module = module_of(launch->module);
    const int is_patched = module && module->status == PATCHED;
    if (is_patched && !in_graph) use_arena_of(launch->context, launch->hStream);
    if ((is_patched && attach_arena(launch, now.arena, now.operation != NULL)) || !now.operation) return;
    now.operation->is_opaque = 1;
    if (!in_graph && getenv("GPUDOCTOR_PATCH")) peek_before(launch);
}

static void end_kernels(CUcontext context, CUstream public, Sanitizer_StreamHandle stream) {
    if (!now.operation) return;
    /* A collective ends only once the other GPUs have launched theirs. */
    const int may_wait = now.arena || !strstr(now.operation->name, "nccl");
    if (now.arena ? !read_footprints(now.operation, now.arena, stream)
                  : may_wait && sanitizerStreamSynchronize(stream))
        say_gap_once("unchecked");
    peek_after(now.operation, stream, may_wait);
    end_operation(context, public, stream, 0);
}

static void on_launch(Sanitizer_CallbackId event, const Sanitizer_LaunchData *launch) {
    if (event == SANITIZER_CBID_LAUNCH_BEGIN) begin_operation(launch->functionName ? launch->functionName : "?");
    if (event == SANITIZER_CBID_LAUNCH_BEGIN) add_kernel(launch, 0);
    if (event == SANITIZER_CBID_LAUNCH_END) end_kernels(launch->context, launch->stream, launch->hStream);
}

static void add_node(const Sanitizer_GraphNodeLaunchData *node) {
    if (node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL) add_kernel(&node->launchData, 1);
    else if (!now.operation) return;
#ifdef HAS_GRAPH_COPIES
    else if (node->nodeType == CU_GRAPH_NODE_TYPE_MEMCPY) add_copy(&node->memcpyData);
    else if (node->nodeType == CU_GRAPH_NODE_TYPE_MEMSET) add_memset(&node->memsetData);
#endif
    else if (node->nodeType != CU_GRAPH_NODE_TYPE_EMPTY && node->nodeType != CU_GRAPH_NODE_TYPE_GRAPH)
        now.orders_unseen = 1;
}

static void on_graph(Sanitizer_CallbackId event, const void *data) {
    const Sanitizer_GraphLaunchData *graph = data;
    const Sanitizer_GraphNodeLaunchData *node = data;
    if (event == SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN) now.is_in_graph = 1;
    if (event == SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN && !graph->isGraphUpload) {
        begin_operation("<graph>");
        say_gap_once("graph");
        use_arena_of(graph->context, graph->hStream);
        /* Its host nodes may use what its copies moved the last time. */
        pthread_mutex_lock(&order_lock);
        for (int i = watch_count; i--;)
            if (!strcmp(watches[i].copy->name, "<graph>")) end_watch(&watches[i]);
        pthread_mutex_unlock(&order_lock);
    }
    if (event == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN && !node->isGraphUpload) add_node(node);
    if (event == SANITIZER_CBID_GRAPHS_LAUNCH_END) end_kernels(graph->context, graph->stream, graph->hStream);
}

static void on_copy(const Sanitizer_MemcpyData *copy) {
    begin_operation(copy->isAsync ? "<async-copy>" : "<copy>");
    if (!now.operation) return;
    CUstream public = NULL;
    const int is_of_target = copy->hDstStream && !(copy->hSrcStream && copy->srcContext != copy->dstContext);
    now.to_drain = is_of_target ? copy->hDstStream : copy->hSrcStream;
    sanitizerGetStream(now.to_drain, &public);
    /* A copy between GPUs is ordered in streams of both. */
    now.orders_unseen = copy->hSrcStream && copy->hDstStream && copy->hSrcStream != copy->hDstStream;
    end_operation(is_of_target ? copy->dstContext : copy->srcContext, public, now.to_drain, add_copy(copy));
}

static void on_memset(const Sanitizer_MemsetData *set) {
    begin_operation("<memset>");
    if (!now.operation) return;
    add_memset(set);
    end_operation(set->context, set->stream, now.to_drain = set->hStream,
                  !set->isAsync && allocation_at(set->address).place != ON_DEVICE);
}

static void on_cuda_event(Sanitizer_CallbackId id, const Sanitizer_EventData *event) {
    if (id == SANITIZER_CBID_EVENTS_DESTROYED) {
        forget_event(event->event);
    } else if (id == SANITIZER_CBID_EVENTS_RECORD) {
        record_event(event->event, stream_for(event->context, event->stream, event->hStream));
    } else if (id == SANITIZER_CBID_EVENTS_STREAM_WAIT) {
        struct stream *stream = stream_for(event->context, event->stream, event->hStream);
        if (stream) wait_for_event(clock_now(stream), event->event);
    } else if (id == SANITIZER_CBID_EVENTS_SYNCHRONIZE) {
        wait_for_event(&host_clock, event->event);
    } else if (id != SANITIZER_CBID_EVENTS_CREATED) { /* The events of whole contexts. */
        host_waits_for_context(NULL);
    }
}

static int is_one_of(const char *name, const char *const *starts, size_t count) {
    while (count--)
        if (starts_with(name, starts[count])) return 1;
    return 0;
}

/* The function runs once the stream has got there, and may tell any thread so. */
static void follow_host_function(const Sanitizer_CallbackData *call) {
    CUresult (*get_status)(CUstream, CUstreamCaptureStatus *) = driver_function("cuStreamIsCapturing");
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUstream public = *(const CUstream *)call->functionParams;
    Sanitizer_StreamHandle handle = NULL;
    if (!public && strstr(call->functionName, "_ptsz")) public = CU_STREAM_PER_THREAD;
    /* Any other question about the stream would spoil a capture. */
    if (get_status && (get_status(public, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE)) return;
    sanitizerGetStreamHandle(call->context, public, &handle);
    host_waits_for_stream(stream_for(call->context, public, handle));
}

static void before_call(const Sanitizer_CallbackData *call) {
    const char *name = call->functionName;
    now.is_registering = starts_with(name, "cuMemHostRegister");
    if (is_one_of(name, SIGNALS, sizeof SIGNALS / sizeof *SIGNALS)) give_up("signals");
    if (has_given_up || is_one_of(name, WAITS_FOR_ALL, sizeof WAITS_FOR_ALL / sizeof *WAITS_FOR_ALL))
        host_waits_for_context(NULL);
    if (starts_with(name, "cuLaunchHostFunc") || starts_with(name, "cuStreamAddCallback"))
        follow_host_function(call);
}

static void after_call(const Sanitizer_CallbackData *call) {
    const CUevent *given = call->functionParams;
    if (*(const CUresult *)call->functionReturnValue != CUDA_SUCCESS) return;
    if (starts_with(call->functionName, "cuEventQuery")) {
        const struct clock before = host_clock;
        wait_for_event(&host_clock, given[0]);
        if (stream_count > 1 && memcmp(&before, &host_clock, sizeof before)) say_gap_once("polled");
    }
    for (int i = 1; i <= 2 && starts_with(call->functionName, "cuEventElapsedTime"); ++i)
        wait_for_event(&host_clock, given[i]);
}

static void enter_call(const Sanitizer_CallbackData *call) {
    keep_launches_apart(call);
    ++call_depth;
    pthread_mutex_lock(&order_lock);
    before_call(call);
    end_watches_of_ended_copies();
    pthread_mutex_unlock(&order_lock);
}

static void leave_call(const Sanitizer_CallbackData *call) {
    if (now.to_drain) sanitizerStreamSynchronize(now.to_drain);
    now.to_drain = NULL;
    now.is_in_graph = 0;
    pthread_mutex_lock(&order_lock);
    after_call(call);
    end_watches_of_ended_copies();
    protect_watched_pages();
    pthread_mutex_unlock(&order_lock);
    call_depth -= call_depth > 0; /* The check starts within a call. */
    keep_launches_apart(call);
}

static void on_call(const Sanitizer_CallbackData *call) {
    if (call->callbackSite == SANITIZER_API_ENTER) enter_call(call);
    if (starts_with(call->functionName, "cuLaunch")) note_arguments(call);
    if (call->callbackSite == SANITIZER_API_EXIT) leave_call(call);
}

static void on_resource(Sanitizer_CallbackId event, const void *data) {
    const Sanitizer_ResourceMemoryData *memory = data;
    follow_modules(event, data, HOOKS, 0);
    follow_allocations(event, data, now.is_registering);
    pthread_mutex_lock(&order_lock);
    if (event == SANITIZER_CBID_RESOURCE_MEMORY_ALLOC_ASYNC)
        forget_memory((struct range){memory->address, memory->address + memory->size});
    if (event == SANITIZER_CBID_RESOURCE_STREAM_DESTROY_STARTING) {
        struct stream *stream = known_stream(((const Sanitizer_ResourceStreamData *)data)->hStream);
        if (stream) stream->handle = NULL;
    }
    if (event == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        host_waits_for_context(NULL);
        end_watches_of_ended_copies();
        forget_arena(((const Sanitizer_ResourceContextData *)data)->context);
    }
    pthread_mutex_unlock(&order_lock);
}

static void on_wait(Sanitizer_CallbackId event, const Sanitizer_SynchronizeData *wait) {
    if (event == SANITIZER_CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED)
        host_waits_for_stream(stream_for(wait->context, wait->stream, wait->hStream));
    else host_waits_for_context(event == SANITIZER_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED ? wait->context : NULL);
}

static void on_event(void *unused, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId event, const void *data) {
    static __thread int is_own_call;
    (void)unused;
    if (is_own_call) return;
    is_own_call = 1;
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) {
        on_call(data);
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE) {
        on_resource(event, data);
    } else if (domain == SANITIZER_CB_DOMAIN_MEMCPY) {
        if (!now.is_in_graph) on_copy(data); /* A graph's copies come as its nodes too. */
    } else if (domain == SANITIZER_CB_DOMAIN_MEMSET) {
        if (!now.is_in_graph) on_memset(data);
    } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH || domain == SANITIZER_CB_DOMAIN_GRAPHS) {
        pthread_mutex_lock(&launching);
        if (domain == SANITIZER_CB_DOMAIN_LAUNCH) on_launch(event, data);
        else on_graph(event, data);
        pthread_mutex_unlock(&launching);
    } else {
        pthread_mutex_lock(&order_lock);
        if (domain == SANITIZER_CB_DOMAIN_EVENTS) on_cuda_event(event, data);
        else on_wait(event, data);
        pthread_mutex_unlock(&order_lock);
    }
    is_own_call = 0;
}

int InitializeInjection(void) {
    subscribe(on_event);
    return 1;
}
