/* A stand-in for libnvidia-ml.so.1 and libcuda.so.1. driver.py sets it up.
 *
 * It answers from the file "answers" beside it, whose lines are: HANDLE KEY STATUS VALUES...
 * A missing line is "not supported". Of several lines for one key, each call takes the next, and the last
 * one stays. Versioned structures are refused unless their version is right.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT = -2, HANG = -1, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, VERSION_MISMATCH = 25 };
enum { MOST = 64 };
typedef unsigned long long u64;
/* 0 is the system. A card is its index plus one, and its MIG instance adds 100 * (slot + 1) to that. */
typedef long card_t;

static long long values[MOST];
static int value_count;
static char text[512];

static FILE *open_answers(void) {
    Dl_info library;
    char path[4096];
    dladdr(values, &library);
    int directory_length = strrchr(library.dli_fname, '/') - library.dli_fname;
    snprintf(path, sizeof path, "%.*s/answers", directory_length, library.dli_fname);
    return fopen(path, "r");
}

static int ask(card_t card, const char *key) {
    static struct { card_t card; char key[40]; int status, used; char text[512]; } rows[1024];
    static int count = -1;
    if (count < 0) {
        char line[600];
        FILE *file = open_answers();
        for (count = 0; count < 1024 && fgets(line, sizeof line, file); count++)
            sscanf(line, "%ld %39s %d %511[^\n]", &rows[count].card, rows[count].key, &rows[count].status,
                   rows[count].text);
        fclose(file);
    }
    int found = -1;
    for (int i = 0; i < count && (found < 0 || rows[found].used); i++)
        if (rows[i].card == card && !strcmp(rows[i].key, key)) found = i;
    memset(values, 0, sizeof values);
    value_count = text[0] = 0;
    if (found < 0) return NOT_SUPPORTED;
    rows[found].used = 1;
    if (rows[found].status == HANG) sleep(60);
    if (rows[found].status == EXIT) exit(0);
    strcpy(text, rows[found].text);
    for (char *at = text, *end; value_count < MOST; at = end, value_count++) {
        values[value_count] = strtoll(at, &end, 10);
        if (end == at) break;
    }
    return rows[found].status;
}

static int ask_numbered(card_t card, const char *key, int number) {
    char name[40];
    snprintf(name, sizeof name, "%s%d", key, number);
    return ask(card, name);
}

#define ANSWER(question, fill) { int status = question; if (!status) { fill; } return status; }
#define TEXT(name, key) \
    int nvmlDevice##name(card_t card, char *out, unsigned size) ANSWER(ask(card, key), snprintf(out, size, "%s", text))
#define ONE(name, key, type) int nvmlDevice##name(card_t card, type *out) ANSWER(ask(card, key), *out = values[0])
#define TWO(name, key) \
    int nvmlDevice##name(card_t card, int *a, int *b) ANSWER(ask(card, key), *a = values[0]; *b = values[1])

int nvmlInitWithFlags(unsigned flags) { return ask(0, "init"); }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) ANSWER(ask(0, "version"), snprintf(out, size, "%s", text))
int nvmlDeviceGetCount_v2(int *out) ANSWER(ask(0, "count"), *out = values[0])
int nvmlDeviceGetHandleByIndex_v2(unsigned index, card_t *out) ANSWER(ask(index + 1, "handle"), *out = index + 1)
int nvmlDeviceValidateInforom(card_t card) { return ask(card, "inforom"); }

TEXT(GetUUID, "uuid")
TEXT(GetName, "name")
TWO(GetCudaComputeCapability, "capability")
TWO(GetEccMode, "ecc_mode")
TWO(GetMigMode, "mig")
ONE(GetMemoryInfo, "memory", u64)
ONE(GetComputeMode, "compute_mode", unsigned)
ONE(GetMinorNumber, "minor", unsigned)
ONE(GetUtilizationRates, "load", unsigned)
ONE(GetCurrPcieLinkWidth, "width", unsigned)
ONE(GetMaxPcieLinkWidth, "max_width", unsigned)
ONE(GetPersistenceMode, "persistence", unsigned)
ONE(GetRetiredPagesPendingStatus, "pages_pending", unsigned)
ONE(GetCurrentClocksEventReasons, "clocks", u64)
ONE(GetCurrentClocksThrottleReasons, "old_clocks", u64)

int nvmlDeviceGetMaxMigDeviceCount(card_t card, unsigned *out) ANSWER(ask(card, "mig"), *out = values[0] ? 7 : 0)

int nvmlDeviceGetMigDeviceHandleByIndex(card_t card, unsigned slot, card_t *out) {
    *out = card + 100 * (slot + 1);
    return ask(*out, "handle") ? NOT_FOUND : 0;
}

struct pci { char legacy[16]; unsigned domain, bus, device; };
int nvmlDeviceGetPciInfo_v3(card_t card, struct pci *out) ANSWER(ask(card, "bus"), out->bus = values[0])

/* Values: corrected and uncorrected since the driver loaded, then the same for the card's life. */
int nvmlDeviceGetTotalEccErrors(card_t card, int uncorrected, int lifetime, u64 *out)
    ANSWER(ask(card, "ecc"), *out = values[2 * lifetime + uncorrected])

int nvmlDeviceGetRemappedRows(card_t card, int *corrected, int *uncorrected, int *pending, int *failed)
    ANSWER(ask(card, "rows"), *corrected = values[0]; *uncorrected = values[1]; *pending = values[2]; *failed = values[3])

int nvmlDeviceGetRetiredPages(card_t card, int cause, unsigned *count, u64 *addresses)
    ANSWER(ask(card, "pages"), *count = values[cause]; status = *count && !addresses ? INSUFFICIENT_SIZE : 0)

int nvmlDeviceGetTemperatureThreshold(card_t card, int which, unsigned *out)
    ANSWER(ask(card, "limits"), *out = values[which])

int nvmlDeviceGetTemperature(card_t card, int sensor, unsigned *out)
    ANSWER(ask(card, "old_temperature"), *out = values[0])

int nvmlDeviceGetNvLinkState(card_t card, int link, unsigned *out)
    ANSWER(ask(card, "nvlinks"), *out = values[link]; status = link < value_count ? 0 : NOT_SUPPORTED)

#define VERSIONED(number, key, fill) \
    ANSWER(out->version == (sizeof *out | number << 24) ? ask(card, key) : VERSION_MISMATCH, fill)

struct temperature { unsigned version, sensor; int degrees; };
int nvmlDeviceGetTemperatureV(card_t card, struct temperature *out)
    VERSIONED(1, "temperature", out->degrees = values[0])

struct margin { unsigned version; int degrees; };
int nvmlDeviceGetMarginTemperature(card_t card, struct margin *out) VERSIONED(1, "margin", out->degrees = values[0])

struct sram { unsigned version; u64 counts[11]; unsigned exceeded; };
int nvmlDeviceGetSramEccErrorStatus(card_t card, struct sram *out)
    VERSIONED(1, "sram", out->counts[0] = values[0]; out->exceeded = values[1])

struct fabric { unsigned version; char cluster[16]; unsigned status, clique; char state; unsigned mask; char summary; };
int nvmlDeviceGetGpuFabricInfoV(card_t card, struct fabric *out)
    VERSIONED(3, "fabric", out->state = values[0]; out->status = values[1]; out->mask = values[2]; out->summary = values[3])

struct old_fabric { char cluster[16]; unsigned status, clique; char state; };
int nvmlDeviceGetGpuFabricInfo(card_t card, struct old_fabric *out)
    ANSWER(ask(card, "old_fabric"), out->state = values[0]; out->status = values[1])

struct field { unsigned id, scope; long long time, latency; unsigned type, status; u64 value; };
int nvmlDeviceGetFieldValues(card_t card, int count, struct field *fields) {
    for (struct field *field = fields; field < fields + count; field++) {
        field->status = ask_numbered(card, "field", field->id);
        field->type = values[0] < 0 ? 5 : 1; /* A signed or an unsigned int. */
        field->value = values[0];
    }
    return 0;
}

struct process { unsigned pid; u64 bytes; unsigned gpu_instance, compute_instance; };
static int list_processes(int status, unsigned *count, struct process *out) {
    *count = value_count;
    for (int i = 0; out && i < value_count; i++) out[i] = (struct process){values[i], 3ULL << 30};
    return status ? status : value_count && !out ? INSUFFICIENT_SIZE : 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(card_t card, unsigned *count, struct process *out) {
    return list_processes(ask(card, "processes"), count, out);
}

int nvmlDeviceGetComputeRunningProcesses_v2(card_t card, unsigned *count, struct process *out) {
    return list_processes(ask(card, "old_processes"), count, out);
}

/* libcuda. A launch does what our kernels do, on a card that can be "wrong", "flaky", "stuck_bit" or "slow". */
static card_t current;

int cuInit(unsigned flags) { return ask(0, "cuda_init"); }
int cuDriverGetVersion(int *out) ANSWER(ask(0, "cuda"), *out = values[0])
int cuDeviceGetCount(int *out) ANSWER(ask(0, "count"), *out = values[0])
int cuDeviceGet(int *out, int ordinal) { *out = ordinal; return 0; }
int cuDevicePrimaryCtxRetain(void **out, int device) { return *out = values, ask(current = device + 1, "context"); }
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
/* A test's own "kernel", which makes the primary context active, and may leave it an error. */
static int is_active, sticky_error;
void stand_in_launch(int error) { is_active = 1, sticky_error = sticky_error ? sticky_error : error; }
int cuCtxGetCurrent(void **out) { *out = NULL; return 0; }
int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { *active = is_active; return 0; }
int cuCtxSynchronize(void) { return ask(current, "crash") ? sticky_error : values[0]; }
int cuModuleLoadData(void) { return ask(current, "no_ptx") ? 0 : values[0]; }
int cuModuleGetFunction(char **out, void *module, char *name) { *out = strdup(name); return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = *total = 5 << 20; return 0; }
int cuMemAlloc_v2(void **out, size_t size) { *out = malloc(size); return 0; }
int cuMemAllocHost_v2(void **out, size_t size) { return cuMemAlloc_v2(out, size); }
int cuMemsetD8_v2(void *to, int value, size_t size) { memset(to, value, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoD_v2(void *to, void *from, size_t size) { return cuMemcpyDtoH_v2(to, from, size); }

int cuMemcpyHtoD_v2(char *to, void *from, size_t size) {
    memcpy(to, from, size);
    to[size - 1] ^= size > 1 << 20 && ask(current, "bad_link") == 0;
    return 0;
}

int cuDeviceGetAttribute(int *out, int attribute, int device) {
    ask(device + 1, "capability");
    *out = attribute == 16 ? 2 : attribute == 75 ? values[0] : attribute == 76 ? values[1] : 0;
    return 0;
}

int cuDeviceGetUuid(unsigned char *out, int device) {
    int status = ask(device + 1, "uuid");
    char *at = text + strlen("GPU-");
    for (int i = 0; i < 16; i++, at += 2) sscanf(at += *at == '-', "%2hhx", &out[i]);
    return status;
}

#define ARGUMENT(number, type) (*(type *)arguments[number])

static void fill(void **arguments) {
    unsigned *memory = ARGUMENT(0, unsigned *), count = ARGUMENT(1, unsigned);
    for (size_t i = 0; i < count; i++) memory[i] = 3 * i + 1;
    memory[count - 1] += ask(current, "wrong") == 0;
}

static void pattern(void **arguments, int compares) {
    u64 *memory = ARGUMENT(0, u64 *), words = ARGUMENT(1, u64);
    for (u64 i = 0; i < words; i++) {
        u64 value = i * ARGUMENT(2, u64) ^ ARGUMENT(3, u64);
        if (compares) *ARGUMENT(4, u64 *) += memory[i] != value;
        else memory[i] = value;
    }
    if (!compares && words > 400000 && ask(current, "stuck_bit") == 0) memory[400000] |= 4;
}

static float operand(_Float16 *tile, int rows, int row, int k) {
    return tile[k / 16 * rows * 16 + row / 8 * 128 + k % 16 / 8 * 64 + row % 8 * 8 + k % 8];
}

static void multiply(void **arguments, int blocks) {
    static int launches;
    _Float16 *a = ARGUMENT(0, _Float16 *), *b = a + 64 * 64;
    struct { unsigned checksum; float first; } *results = ARGUMENT(1, void *);
    for (int thread = 0; thread < 256; thread++) {
        float sum = ask(current, "wrong") == 0;
        for (int k = 0; k < 64; k++)
            sum += 8 * operand(a, 64, thread % 128 / 32 * 16 + thread % 32 / 4, k) * operand(b, 256, thread % 4 * 2, k);
        for (int block = 0; block < blocks; block++) {
            results[block * 256 + thread].checksum = thread;
            results[block * 256 + thread].first = sum;
            ARGUMENT(2, unsigned *)[block] = block % 2;
        }
    }
    results[256].checksum ^= ++launches == 6 && ask(current, "flaky") == 0;
    usleep(ARGUMENT(3, unsigned) * (ask(current, "slow") ? 2000 : 2000 * values[0]));
}

int cuLaunchKernel(char *kernel, int blocks, int y, int z, int threads, int ty, int tz, int shared, void *stream,
                   void **arguments) {
    if (strstr(kernel, "fill")) fill(arguments);
    else if (strstr(kernel, "multiply")) multiply(arguments, blocks);
    else pattern(arguments, strstr(kernel, "compare") != NULL);
    return 0;
}
