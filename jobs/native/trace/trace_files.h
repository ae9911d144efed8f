/* What a traced process writes. `jobs/kinds/trace/reading.py` reads it.

   PID.status      a line for each fact about the recording itself
   PID.names       a line for each name that the records use, numbered from 1: its kind, a tab, and its text
   PID.calls       a record for each call into the driver
   PID.operations  a record for each kernel, copy and memset */
#pragma once

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../process_files.h"

enum { NAME_LIMIT = 1 << 15, NAME_BYTES = 1 << 13, BUFFERED_RECORDS = 2048 };

struct record {
    int64_t start, end, name, correlation;
    int64_t lane; /* A call's thread. An operation's device, above its stream's 32 bits. */
    int64_t detail; /* The name of a call's stack, or 0. An operation's bytes. */
};

struct record_file {
    pthread_mutex_t lock;
    int descriptor, count;
    struct record records[BUFFERED_RECORDS];
};

static struct record_file calls = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct record_file operations = {.lock = PTHREAD_MUTEX_INITIALIZER};
static int names_file;
static int64_t *room; /* How many more records the job takes. Its processes share the count. */

/* Opened each time, so that it can also say that the program closed the other files. */
__attribute__((format(printf, 1, 2))) static void say_status(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int file = open_process_file("status");
    vdprintf(file, format, arguments);
    close(file);
    va_end(arguments);
}

/* After an exec, the files of the same pid hold another program's numbers. */
static int open_emptied(const char *suffix) {
    int file = open_process_file(suffix);
    return file >= 0 && ftruncate(file, 0) == 0 ? file : -1;
}

static int open_trace_files(void) {
    int status = open_process_file("status");
    if (lseek(status, 0, SEEK_END) > 0 && ftruncate(status, 0) == 0) say_status("replaced yes\n");
    close(status);
    record_command();
    names_file = open_emptied("names");
    calls.descriptor = open_emptied("calls");
    operations.descriptor = open_emptied("operations");
    int shared = getenv("GPUDOCTOR_TRACE_ROOM") ? open(getenv("GPUDOCTOR_TRACE_ROOM"), O_RDWR | O_CLOEXEC) : -1;
    room = mmap(NULL, sizeof *room, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
    close(shared);
    return room != MAP_FAILED && names_file >= 0 && calls.descriptor >= 0 && operations.descriptor >= 0;
}

static int64_t room_left(void) { return __atomic_load_n(room, __ATOMIC_RELAXED); }

static void write_records(struct record_file *file) {
    ssize_t size = file->count * sizeof *file->records;
    /* After a short write, later records would be out of step. */
    if (size && file->descriptor >= 0 && write(file->descriptor, file->records, size) != size) {
        file->descriptor = -1;
        say_status("unwritten yes\n");
    }
    __atomic_sub_fetch(room, file->count, __ATOMIC_RELAXED);
    file->count = 0;
}

static void add_record(struct record_file *file, struct record record) {
    pthread_mutex_lock(&file->lock);
    file->records[file->count++] = record;
    if (file->count == BUFFERED_RECORDS) write_records(file);
    pthread_mutex_unlock(&file->lock);
}

static void flush_records(struct record_file *file) {
    pthread_mutex_lock(&file->lock);
    write_records(file);
    pthread_mutex_unlock(&file->lock);
}

struct name {
    const void *key;
    size_t size;
    int64_t number;
};

static int by_key(const void *left, const void *right) {
    const struct name *one = left, *other = right;
    return one->size == other->size ? memcmp(one->key, other->key, one->size) : one->size < other->size ? -1 : 1;
}

/* The number of `key`, or 0. With a `line` for it, a new key is added unless there are `limit` names. */
static int64_t name_number(const void *key, size_t size, const char *line, int64_t limit) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *names;
    static int64_t count;
    pthread_mutex_lock(&lock);
    struct name **found = tfind(&(struct name){key, size, 0}, &names, by_key);
    struct name *added = found || !line || count >= limit ? NULL : malloc(sizeof *added + size);
    if (added) {
        *added = (struct name){memcpy(added + 1, key, size), size, ++count};
        dprintf(names_file, "%.*s\n", (int)strcspn(line, "\n"), line);
        found = tsearch(added, &names, by_key);
    }
    int64_t number = found ? (*found)->number : 0;
    pthread_mutex_unlock(&lock);
    return number;
}

static int64_t named(const char *kind, const char *text) {
    char line[NAME_BYTES];
    snprintf(line, sizeof line, "%s\t%s", kind, text);
    return name_number(line, strlen(line), line, NAME_LIMIT);
}
