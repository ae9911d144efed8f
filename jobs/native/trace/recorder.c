/* Records a process's kernels, copies and calls into the driver, through CUPTI.

   GPUDOCTOR_TRACE_WINDOW  when to begin and end, in nanoseconds of CLOCK_MONOTONIC
   GPUDOCTOR_TRACE_CALLS   a pattern for the names of the calls to record */
#define _GNU_SOURCE
#include <inttypes.h>
#include <regex.h>
#include <signal.h>
#include <time.h>

#include "../launching_module.h"
#include "../module_offset.h"
#include "cupti_library.h"

enum { BUFFER_BYTES = 1 << 20, BUFFER_LIMIT = 128, CALL_ID_LIMIT = 4096 };
enum { STACK_EVERY_NS = 500000, HOST_WORK_NS = 200000, FLUSH_EVERY_NS = 250000000, DRAIN_NS = 1000000000 };
/* Work that was queued when the room ran out is still recorded, up to this many records. */
enum { OVERDRAFT = 1 << 17 };
static const int RECORD_KINDS[] = {KERNEL_RECORD, COPY_RECORD, PEER_COPY_RECORD, MEMSET_RECORD};

static uint64_t window_start;
static _Atomic uint64_t window_end;
static _Atomic int buffers_out;
static pid_t recording_pid;
static int takes_stacks;
static char is_recorded[CALL_ID_LIMIT];
static _Atomic int64_t call_names[CALL_ID_LIMIT];
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* dladdr takes the loader's lock, whose holder may be in a CUDA call. So it runs outside of our own locks. */
static int64_t current_stack(void) {
    static _Atomic int is_full;
    void *frames[FRAME_LIMIT];
    size_t count = backtrace(frames, FRAME_LIMIT), size = count * sizeof *frames;
    int64_t number = name_number(frames, size, NULL, 0);
    if (number || is_full) return number;
    char line[NAME_BYTES] = "stack";
    for (size_t i = 0, offset, used = strlen(line); i < count && used < sizeof line; ++i) {
        Dl_info symbol;
        const char *module = module_offset(frames[i], &symbol, &offset);
        if (module && !is_launch_layer(&symbol))
            used += snprintf(line + used, sizeof line - used, "\t%zx %s", offset, module);
    }
    number = name_number(frames, size, line, NAME_LIMIT / 4);
    is_full = !number;
    return number;
}

/* By time, so that a long call always has its stack. So does one after long work on the host. */
static int64_t sampled_stack(uint64_t start, uint64_t end) {
    static __thread uint64_t latest_stack, latest_call;
    int is_due = end - latest_stack >= STACK_EVERY_NS || start - latest_call >= HOST_WORK_NS;
    latest_call = end;
    if (!takes_stacks || !is_due) return 0;
    latest_stack = end;
    return current_stack();
}

static void end_window_if_full(uint64_t time) {
    if (room_left() <= 0 && time < window_end) window_end = time;
}

static void on_call(void *unused, int domain, uint32_t id, const struct call_data *call) {
    static __thread int depth;
    static __thread uint64_t start;
    const char *name;
    (void)unused;
    if (call->site == CALL_ENTERS) {
        if (!depth++) start = now();
        return;
    }
    if (!depth || --depth || !recording_pid) return;
    uint64_t end = now();
    end_window_if_full(end);
    if (end < window_start || start > window_end || id >= CALL_ID_LIMIT) return;
    if (!call_names[id] && !cupti.GetCallbackName(domain, id, &name)) call_names[id] = named("call", name);
    int64_t correlation = call->result && *call->result ? 0 : call->correlation;
    add_record(&calls, (struct record){start, end, call_names[id], correlation, pthread_self(),
                                       sampled_stack(start, end)});
}

static int64_t copy_name(const struct activity *copy) {
    int is_pageable = copy->source_memory == PAGEABLE_MEMORY || copy->target_memory == PAGEABLE_MEMORY;
    const char *kind = is_pageable ? "pageable" : "copy";
    if (copy->direction == TO_DEVICE || copy->direction == TO_ARRAY) return named(kind, "to the GPU");
    if (copy->direction == TO_HOST || copy->direction == ARRAY_TO_HOST) return named(kind, "to the host");
    return named("copy", copy->kind == PEER_COPY_RECORD ? "between GPUs" : "on the GPU");
}

static void take_activity(const struct activity *head) {
    static int has_earlier_work;
    const struct kernel_activity *kernel = (const void *)head;
    const struct transfer_activity *transfer = (const void *)head;
    struct record record = {.start = head->start, .end = head->end};
    if (head->end && head->end < window_start) {
        if (!has_earlier_work) say_status("earlier-work yes\n");
        has_earlier_work = 1;
        return;
    }
    /* Without its times, a record still shows that its launch was not lost. */
    if (!head->start || !head->end || head->start > window_end) record.start = record.end = 0;
    if (head->kind == KERNEL_RECORD) {
        record.name = named("kernel", kernel->name ? kernel->name : "?");
        record.correlation = kernel->correlation;
        record.lane = (int64_t)kernel->device << 32 | kernel->stream;
    } else {
        record.name = head->kind == MEMSET_RECORD ? named("memset", "memset") : copy_name(head);
        record.correlation = head->kind == PEER_COPY_RECORD ? transfer->peer_correlation : transfer->correlation;
        record.lane = (int64_t)transfer->device << 32 | transfer->stream;
        record.detail = head->bytes;
    }
    if (room_left() > -OVERDRAFT) add_record(&operations, record);
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = buffers_out < BUFFER_LIMIT ? malloc(BUFFER_BYTES) : NULL;
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
    buffers_out += *buffer != NULL;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    size_t dropped;
    (void)size;
    for (struct activity *each = NULL; used && !cupti.ActivityGetNextRecord(buffer, used, &each);)
        for (size_t i = 0; i < sizeof RECORD_KINDS / sizeof *RECORD_KINDS; ++i)
            if (each->kind == RECORD_KINDS[i]) take_activity(each);
    if (!cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) && dropped)
        say_status("dropped %zu\n", dropped);
    buffers_out -= buffer != NULL;
    free(buffer);
}

/* False once the recording has ended. */
static int flush(int is_last) {
    if (recording_pid != getpid()) return 0;
    pthread_mutex_lock(&flush_lock);
    if (recording_pid) {
        cupti.ActivityFlushAll(is_last ? FORCED_FLUSH : 0);
        flush_records(&calls);
        flush_records(&operations);
        if (is_last) say_status("finished yes\n");
    }
    if (is_last) recording_pid = 0;
    pthread_mutex_unlock(&flush_lock);
    return !is_last;
}

/* The Python hook calls it too, before os._exit. */
void gpudoctor_finish_trace(void) { flush(1); }

static void enable_calls(int is_on) {
    for (uint32_t id = 0; id < CALL_ID_LIMIT; ++id)
        if (is_recorded[id]) cupti.EnableCallback(is_on, subscriber, DRIVER_DOMAIN, id);
}

/* So that a process that is killed loses little, and one that outlives the window runs on at full speed. */
static void *flush_regularly(void *unused) {
    while (now() < window_end + DRAIN_NS) {
        nanosleep(&(struct timespec){.tv_nsec = FLUSH_EVERY_NS}, NULL);
        if (!flush(0)) return unused;
        end_window_if_full(now());
    }
    pthread_mutex_lock(&flush_lock);
    if (recording_pid) {
        enable_calls(0);
        for (size_t i = 0; i < sizeof RECORD_KINDS / sizeof *RECORD_KINDS; ++i)
            cupti.ActivityDisable(RECORD_KINDS[i]);
    }
    pthread_mutex_unlock(&flush_lock);
    flush(1);
    return unused;
}

static void forget_in_child(void) { recording_pid = 0; }

static int choose_calls(void) {
    regex_t wanted;
    const char *name, *pattern = getenv("GPUDOCTOR_TRACE_CALLS");
    if (!pattern || regcomp(&wanted, pattern, REG_EXTENDED | REG_NOSUB)) return 0;
    for (uint32_t id = 1; id < CALL_ID_LIMIT && !cupti.GetCallbackName(DRIVER_DOMAIN, id, &name); ++id)
        is_recorded[id] = name && !regexec(&wanted, name, 0, NULL, 0);
    regfree(&wanted);
    return 1;
}

static int start_recording(void) {
    if (!subscribe(on_call) || !choose_calls() || !succeeds(cupti.ActivityRegisterTimestampCallback(now)) ||
        !succeeds(cupti.ActivityRegisterCallbacks(give_buffer, take_buffer)))
        return 0;
    for (size_t i = 0; i < sizeof RECORD_KINDS / sizeof *RECORD_KINDS; ++i)
        if (!succeeds(cupti.ActivityEnable(RECORD_KINDS[i]))) return 0;
    recording_pid = getpid();
    enable_calls(1);
    return 1;
}

static void start_flushing(void) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all); /* The program's signals are not for this thread. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!pthread_create(&thread, NULL, flush_regularly, NULL)) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_atfork(NULL, NULL, forget_in_child);
    atexit(gpudoctor_finish_trace);
}

int InitializeInjection(void) {
    static int has_begun;
    char samples[PATH_MAX];
    const char *window = getenv("GPUDOCTOR_TRACE_WINDOW"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    uint64_t end;
    if (has_begun++ || !window || sscanf(window, "%" SCNu64 " %" SCNu64, &window_start, &end) != 2) return 1;
    window_end = end;
    if (now() > end) return 1;
    if (!open_trace_files()) return say_status("unwritten yes\n"), 1;
    if (room_left() <= 0) return 1;
    if (visible) say_status("visible %.*s\n", (int)strcspn(visible, "\n"), visible);
    /* The hook's samples say more than the interpreter's own stack. */
    takes_stacks = !dlsym(RTLD_DEFAULT, "Py_IsInitialized") || !process_file_path(samples, "samples") ||
                   access(samples, F_OK) != 0;
    if (start_recording()) start_flushing();
    else say_status("%s %s\n", is_taken ? "clash" : "refused", refusal);
    return 1;
}
