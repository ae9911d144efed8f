/* Stands in for libcupti, the driver and one GPU. It is compiled against the real cupti.h, so the recorder gets
   records in the real layout. A program calls the gpu_* functions. */
#define _GNU_SOURCE
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef union {
    CUpti_Activity head;
    CUpti_ActivityKernel8 kernel;
    CUpti_ActivityMemcpy5 copy;
} Record;

static const char *const CALLS[] = {
    "",
    "cuLaunchKernel",
    "cuMemcpy",
    "cuCtxSynchronize",
   
    "cuStreamBeginCapture_v2",
    "cuStreamEndCapture",
    "cuGraphLaunch",
};
enum { LAUNCH = 1, COPY, SYNCHRONIZE, BEGIN_CAPTURE, END_CAPTURE, GRAPH, CALL_COUNT, LATENCY_NS = 2000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc handler;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc now;
static int is_enabled[CALL_COUNT], is_recording, is_capturing, is_subscribed;
static uint8_t *buffer;
static size_t size, used, dropped;
static uint64_t busy_until;
static uint32_t correlation;

static void hand_over(void) {
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL, used = 0;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = getenv("CUPTI_VERSION") ? atoi(getenv("CUPTI_VERSION")) : CUPTI_API_VERSION;
    return 0;
}
CUptiResult cuptiGetResultString(CUptiResult result, const char **text) { return *text = "CUPTI_ERROR", 0; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *unused) {
    if (is_subscribed++) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return handler = callback, 0;
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CALL_COUNT) return CUPTI_ERROR_INVALID_PARAMETER;
    return *name = CALLS[id], 0;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    return is_enabled[id] = on, 0;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) { return now = clock, 0; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc source,
                                           CUpti_BuffersCallbackCompleteFunc sink) {
    return request = source, complete = sink, 0;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return is_recording = 1, 0; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return is_recording = 0; }
CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid, CUpti_Activity **record) {
    *record = (void *)(*record ? (uint8_t *)*record + sizeof(Record) : records);
    return (uint8_t *)*record < records + valid ? 0 : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    return *count = dropped, dropped = 0;
}
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    pthread_mutex_lock(&lock);
    if (flag || busy_until < now()) hand_over();
    return pthread_mutex_unlock(&lock);
}

static uint64_t time_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void wait_until(uint64_t time) {
    while (time_ns() < time) {
    }
}

static void notify(int id, CUpti_ApiCallbackSite site) {
    CUresult result = CUDA_SUCCESS;
    correlation += site == CUPTI_API_ENTER;
    CUpti_CallbackData data = {.callbackSite = site, .functionReturnValue = &result, .correlationId = correlation};
    if (is_enabled[id]) handler(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

static void enqueue(Record *record, uint64_t *start, uint64_t *end, uint64_t length) {
    size_t most;
    pthread_mutex_lock(&lock);
    *start = time_ns() + LATENCY_NS > busy_until ? time_ns() + LATENCY_NS : busy_until;
    *end = busy_until = *start + length;
    if (used + sizeof *record > size) hand_over();
    if (is_recording && !buffer) request(&buffer, &size, &most);
    if (is_recording) memcpy(buffer + used, record, sizeof *record), used += sizeof *record;
    pthread_mutex_unlock(&lock);
}

void gpu_start(void) {
    int (*initialize)(void) = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection");
    initialize();
}

void gpu_launch(const char *name, int length_ns) {
    static char *names[256]; /* CUPTI's names outlive the launch. */
    char **kept = names;
    while (*kept && strcmp(*kept, name)) ++kept;
    name = *kept = *kept ? *kept : strdup(name);
    notify(LAUNCH, CUPTI_API_ENTER);
    Record record = {
        .kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .correlationId = correlation, .name = name}};
    if (!is_capturing) enqueue(&record, &record.kernel.start, &record.kernel.end, length_ns);
    notify(LAUNCH, CUPTI_API_EXIT);
}

void gpu_copy_to_host(int bytes, int length_ns) {
    notify(COPY, CUPTI_API_ENTER);
    Record record = {.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                              CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                              .bytes = bytes, .correlationId = correlation}};
    enqueue(&record, &record.copy.start, &record.copy.end, length_ns);
    wait_until(busy_until + LATENCY_NS);
    notify(COPY, CUPTI_API_EXIT);
}

static void call(int id, uint64_t until) {
    notify(id, CUPTI_API_ENTER);
    wait_until(until);
    notify(id, CUPTI_API_EXIT);
}

void gpu_synchronize(void) { call(SYNCHRONIZE, busy_until + LATENCY_NS); }
void gpu_launch_empty_graph(void) { call(GRAPH, 0); }
void gpu_capture(int begins) { call((is_capturing = begins) ? BEGIN_CAPTURE : END_CAPTURE, 0); }

/* What goes wrong. */
void gpu_drop_records(int count) { dropped += count; }
void gpu_subscribe_another_profiler(void) { is_subscribed = 1; }
void gpu_give_records_to_another_profiler(void) { is_recording = 0; }
