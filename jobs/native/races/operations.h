/* The kernels and copies that the host has not yet waited for, and the memory that each touches. */
#pragma once

#include "allocations.h"
#include "arena.h"
#include "stream_order.h"

enum {
    PENDING_LIMIT = 4096,
    RANGE_LIMIT = 1 << 22,
    PAIR_LIMIT = 64,
    NAME_LIMIT = 4000,
    PYTHON_STACK_LIMIT = 3000
};

/* The first three are those of `access_kind`. An argument is a pointer that an unpatched kernel was given. */
enum use { READS, WRITES, UPDATES, ARGUMENT, USE_COUNT };
enum certainty { OVERLAPS_IN_TIME, SUSPECTED, CERTAIN };

struct range {
    u64 start, end;
};

struct ranges {
    struct range *each;
    size_t count, room;
};

struct operation {
    int stream, is_opaque;
    uint32_t number;
    struct ranges ranges[USE_COUNT];
    struct host_stack stack;
    char name[];
};

static struct operation *pending[PENDING_LIMIT];
static size_t pending_count, range_count;

static void free_operation(struct operation *operation) {
    for (int use = 0; use < USE_COUNT; ++use) {
        __sync_fetch_and_sub(&range_count, operation->ranges[use].room);
        free(operation->ranges[use].each);
    }
    free(operation->stack.python);
    free(operation);
}

static struct operation *new_operation(const char *name) {
    const size_t length = strnlen(name, NAME_LIMIT);
    struct operation *operation = calloc(1, sizeof *operation + length + 1);
    if (operation) memcpy(operation->name, name, length);
    return operation;
}

static void add_range(struct operation *operation, enum use use, u64 start, u64 end) {
    struct ranges *ranges = &operation->ranges[use];
    if (ranges->count && ranges->each[ranges->count - 1].end == start) {
        ranges->each[ranges->count - 1].end = end;
        return;
    }
    if (ranges->count == ranges->room) {
        const size_t more = ranges->room + 4;
        struct range *grown = range_count + more <= RANGE_LIMIT
                                  ? realloc(ranges->each, (ranges->room + more) * sizeof *grown)
                                  : NULL;
        if (!grown) {
            say_gap_once("memory");
            return;
        }
        ranges->each = grown;
        ranges->room += more;
        __sync_fetch_and_add(&range_count, more);
    }
    ranges->each[ranges->count++] = (struct range){start, end};
}

static int by_start(const void *one, const void *other) {
    const struct range *left = one, *right = other;
    return (left->start > right->start) - (left->start < right->start);
}

/* The first bytes that are in both. Both are sorted. */
static int overlap_of(const struct ranges *left, const struct ranges *right, struct range *both) {
    for (size_t i = 0, j = 0; i < left->count && j < right->count;) {
        const struct range one = left->each[i], other = right->each[j];
        *both = (struct range){one.start > other.start ? one.start : other.start,
                               one.end < other.end ? one.end : other.end};
        if (both->start < both->end) return 1;
        if (one.end < other.end) ++i;
        else ++j;
    }
    return 0;
}

/* Two names are reported once for each place that the earlier came from. Doubtful pairs leave room for certain
 * ones. */
static int is_new_pair(enum certainty certainty, const struct operation *earlier, const char *later) {
    static void *said;
    static int counts[CERTAIN + 1];
    size_t place = 0;
    char *key;
    if (counts[certainty] >= PAIR_LIMIT) return 0;
    for (int i = 0; i < earlier->stack.depth; ++i) place = place * 31 + (size_t)earlier->stack.frames[i];
    if (asprintf(&key, "%d %zx %s %s", certainty, place, earlier->name, later) < 0) return 0;
    char **kept = tsearch(key, &said, (int (*)(const void *, const void *))strcmp);
    if (kept && *kept == key) return ++counts[certainty];
    free(key);
    return 0;
}

static void say_pair(enum certainty certainty, const struct operation *earlier, enum use earlier_use,
                     const char *later, enum use later_use, struct range both, void *fault) {
    if (!is_new_pair(certainty, earlier, later)) return;
    const struct allocation within = allocation_at(both.start);
    say("pair %d %llu %llu %llu %llu %d %d %s %s", certainty, both.start, both.end - both.start, (u64)within.start,
        (u64)within.bytes, earlier_use, later_use, earlier->name, later);
    say_stack(&earlier->stack);
    say_current_stack(fault);
}

static void compare(const struct operation *earlier, const struct operation *later) {
    struct range both;
    /* Certain conflicts come first, since the pointers of unpatched kernels are last among the uses. */
    for (int last = UPDATES; last <= ARGUMENT; ++last)
        for (int one = 0; one <= last; ++one)
            for (int other = 0; other <= last; ++other)
                if ((one != other || one == WRITES) &&
                    overlap_of(&earlier->ranges[one], &later->ranges[other], &both)) {
                    say_pair(last == ARGUMENT ? SUSPECTED : CERTAIN, earlier, one, later->name, other, both, NULL);
                    return;
                }
    if (earlier->is_opaque || later->is_opaque)
        say_pair(OVERLAPS_IN_TIME, earlier, ARGUMENT, later->name, ARGUMENT, (struct range){0}, NULL);
}

static void remember_stack(struct host_stack *stack) {
    static int count;
    char python[PYTHON_STACK_BYTES];
    stack->depth = backtrace(stack->frames, FRAME_LIMIT);
    if (count++ < PYTHON_STACK_LIMIT && read_python_stack(python)) stack->python = strdup(python);
}

static int has_ended(const struct operation *operation, const struct clock *clock) {
    return clock->ended[operation->stream] >= operation->number;
}

static void drop_ended_operations(void) {
    size_t kept = 0;
    for (size_t i = 0; i < pending_count; ++i)
        if (has_ended(pending[i], &host_clock)) free_operation(pending[i]);
        else pending[kept++] = pending[i];
    pending_count = kept;
}

/* Memory from a stream-ordered pool changes hands in an order that the pool keeps. memcheck checks that. */
static void forget_memory(struct range fresh) {
    for (size_t i = 0; i < pending_count; ++i)
        for (int use = 0; use < USE_COUNT; ++use) {
            struct ranges *ranges = &pending[i]->ranges[use];
            struct range both, tail = {0};
            if (!overlap_of(ranges, &(struct ranges){&fresh, 1, 1}, &both)) continue;
            for (struct range *each = ranges->each; each < ranges->each + ranges->count; ++each) {
                if (each->end <= fresh.start || fresh.end <= each->start) continue;
                if (fresh.end < each->end) tail = (struct range){fresh.end, each->end};
                each->end = fresh.start > each->start ? fresh.start : each->start;
            }
            if (tail.end) add_range(pending[i], use, tail.start, tail.end);
            qsort(ranges->each, ranges->count, sizeof *ranges->each, by_start);
        }
}

/* Compares it with all that nothing orders before it, and keeps it. There must be room for it. */
static void add_operation(struct operation *operation, struct stream *stream) {
    for (struct ranges *ranges = operation->ranges; ranges < operation->ranges + USE_COUNT; ++ranges)
        if (ranges->count) qsort(ranges->each, ranges->count, sizeof *ranges->each, by_start);
    operation->stream = stream - streams;
    operation->number = submit_to(stream);
    for (size_t i = 0; i < pending_count; ++i)
        if (!has_ended(pending[i], &stream->clock)) compare(pending[i], operation);
    remember_stack(&operation->stack);
    pending[pending_count++] = operation;
}
