/* The little of CUPTI's binary interface that the recorder uses, the same from CUDA 11.8 to 13.

   The recorder must use whichever libcupti the program has loaded, and a Python environment may have no
   headers at all. So it is not compiled against cupti.h: the tests compare this file with the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { FIRST_UNKNOWN_VERSION = 140000 };
enum { DRIVER_DOMAIN = 1, CALL_ENTERS = 0, FORCED_FLUSH = 1, PAGEABLE_MEMORY = 1, ALREADY_SUBSCRIBED = 39 };
enum { COPY_RECORD = 1, MEMSET_RECORD = 2, KERNEL_RECORD = 10, PEER_COPY_RECORD = 22 };
enum { TO_DEVICE = 1, TO_HOST = 2, TO_ARRAY = 3, ARRAY_TO_HOST = 4 };

/* How the records of all four kinds begin. */
struct activity {
    int32_t kind;
    uint8_t direction, source_memory, target_memory, unused;
    uint64_t bytes, start, end;
};

struct transfer_activity {
    struct activity head;
    uint32_t device, context, stream, correlation, unused[3], peer_correlation;
};

struct kernel_activity {
    struct activity head;
    uint64_t completed;
    uint32_t device, context, stream, unused[10], correlation;
    int64_t grid;
    const char *name;
};

struct call_data {
    int32_t site;
    const void *unused[2];
    const int *result;
    const void *also_unused[2];
    uint32_t context;
    uint64_t *scratch;
    uint32_t correlation;
};

typedef void call_handler(void *, int domain, uint32_t id, const struct call_data *);
typedef void buffer_source(uint8_t **, size_t *size, size_t *most_records);
typedef void buffer_handler(void *context, uint32_t stream, uint8_t *, size_t size, size_t used);

/* Each is the library's function of that name, after "cupti". All return 0 for success. */
#define CUPTI_FUNCTIONS(F)                                                                                        \
    F(GetVersion, uint32_t *)                                                                                     \
    F(GetResultString, int, const char **)                                                                        \
    F(Subscribe, void **, call_handler *, void *)                                                                 \
    F(GetCallbackName, int, uint32_t, const char **)                                                              \
    F(EnableCallback, uint32_t, void *, int, uint32_t)                                                            \
    F(ActivityRegisterTimestampCallback, uint64_t (*)(void))                                                      \
    F(ActivityRegisterCallbacks, buffer_source *, buffer_handler *)                                               \
    F(ActivityEnable, int)                                                                                        \
    F(ActivityDisable, int)                                                                                       \
    F(ActivityGetNextRecord, uint8_t *, size_t, struct activity **)                                               \
    F(ActivityGetNumDroppedRecords, void *, uint32_t, size_t *)                                                   \
    F(ActivityFlushAll, uint32_t)

#define AS_MEMBER(name, ...) int (*name)(__VA_ARGS__);
struct cupti {
    CUPTI_FUNCTIONS(AS_MEMBER)
};
