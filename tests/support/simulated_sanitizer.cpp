// Stands in for the Sanitizer API and the driver, and runs a patch on the CPU, one access at a time.
// The patch, which PATCH names, and the library that it serves are the real ones.
#include <cstdlib>
#include <cstring>

#include <sanitizer.h>

#undef __device__
#undef __forceinline__
#undef __noinline__
#define __device__
#define __forceinline__ inline
#define __noinline__

typedef unsigned long long u64;
struct uint3 {
    unsigned x, y, z;
};
static uint3 threadIdx, blockIdx, blockDim, gridDim;
static u64 current_grid, workspace;
static unsigned cluster = 1;
static unsigned char shared_memory[4096];

template <class T> T atomicExch(T *at, T value) {
    T old = *at;
    *at = value;
    return old;
}
template <class T> T atomicCAS(T *at, T expected, T value) {
    return atomicExch(at, *at == expected ? value : *at);
}
template <class T> T atomicAdd(T *at, T value) { return atomicExch(at, *at + value); }
template <class T> T atomicOr(T *at, T value) { return atomicExch(at, *at | value); }
template <class T> T atomicMax(T *at, T value) { return atomicExch(at, *at > value ? *at : value); }
static void __threadfence() {}
static u64 grid_id() { return current_grid; }
static u64 grid_workspace() { return workspace; }
static uint32_t shared_memory_bytes() { return sizeof shared_memory; }
static uint3 cluster_size() { return {cluster, 1, 1}; }
static void store_shared_byte(uint32_t address, uint32_t value) { shared_memory[address] = value; }

#include PATCH

enum { LEGACY = 1, FIRST_NON_BLOCKING = 100 };
static const auto CONTEXT = (CUcontext)1;
static const auto MODULE = (CUmodule)1;
static Sanitizer_CallbackFunc callback;
static const void *launch_data;

static void tell(Sanitizer_CallbackDomain domain, unsigned event, const void *data) {
    callback(nullptr, domain, event, data);
}

#define DONE return SANITIZER_SUCCESS
extern "C" {
SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle *, Sanitizer_CallbackFunc given, void *) {
    callback = given;
    DONE;
}
SanitizerResult sanitizerEnableDomain(uint32_t, Sanitizer_SubscriberHandle, Sanitizer_CallbackDomain) { DONE; }
SanitizerResult sanitizerAddPatchesFromFile(const char *, CUcontext) { DONE; }
SanitizerResult sanitizerPatchInstructions(Sanitizer_InstructionId, CUmodule, const char *) { DONE; }
SanitizerResult sanitizerPatchModule(CUmodule) { DONE; }
SanitizerResult sanitizerStreamSynchronize(Sanitizer_StreamHandle) { DONE; }
SanitizerResult sanitizerMemset(void *at, int value, size_t bytes, Sanitizer_StreamHandle) {
    memset(at, value, bytes);
    DONE;
}
SanitizerResult sanitizerMemcpyDeviceToHost(void *to, void *from, size_t bytes, Sanitizer_StreamHandle) {
    memcpy(to, from, bytes);
    DONE;
}
SanitizerResult sanitizerMemcpyHostToDeviceAsync(void *to, void *from, size_t bytes, Sanitizer_StreamHandle) {
    memcpy(to, from, bytes);
    DONE;
}
SanitizerResult sanitizerSetLaunchCallbackData(Sanitizer_LaunchHandle, CUfunction, Sanitizer_StreamHandle,
                                               const void *data) {
    launch_data = data;
    DONE;
}
SanitizerResult sanitizerGetFunctionPcAndSize(CUmodule, const char *, uint64_t *start, uint64_t *bytes) {
    *start = 1 << 20, *bytes = 1 << 20;
    DONE;
}
SanitizerResult sanitizerGetStream(Sanitizer_StreamHandle handle, CUstream *stream) {
    *stream = (CUstream)handle;
    DONE;
}
SanitizerResult sanitizerGetStreamHandle(CUcontext, CUstream stream, Sanitizer_StreamHandle *handle) {
    *handle = stream ? (Sanitizer_StreamHandle)stream : (Sanitizer_StreamHandle)LEGACY;
    DONE;
}
SanitizerResult sanitizerAlloc(CUcontext, void **memory, size_t bytes) {
    return getenv("GPU_IS_FULL") || !(*memory = malloc(bytes)) ? SANITIZER_ERROR_OUT_OF_MEMORY : SANITIZER_SUCCESS;
}
CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
    *flags = (size_t)stream >= FIRST_NON_BLOCKING ? CU_STREAM_NON_BLOCKING : 0;
    return CUDA_SUCCESS;
}

void load_module() {
    Sanitizer_ResourceModuleData data = {};
    data.context = CONTEXT, data.module = MODULE;
    tell(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED, &data);
}

void allocate(u64 address, u64 bytes, unsigned event) {
    Sanitizer_ResourceMemoryData data = {};
    data.address = address, data.size = bytes;
    tell(SANITIZER_CB_DOMAIN_RESOURCE, event, &data);
}

const void *launch(unsigned event, const char *name, CUstream stream, unsigned blocks, unsigned threads,
                   u64 grid_workspace, unsigned blocks_in_cluster) {
    Sanitizer_LaunchData data = {};
    data.context = CONTEXT, data.module = MODULE, data.functionName = name;
    data.stream = stream, data.hStream = (Sanitizer_StreamHandle)stream;
    data.gridDim_x = blocks, data.blockDim_x = threads;
    data.gridDim_y = data.gridDim_z = data.blockDim_y = data.blockDim_z = 1;
    data.gridId = current_grid += event == SANITIZER_CBID_LAUNCH_BEGIN;
    gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1}, workspace = grid_workspace, cluster = blocks_in_cluster;
    launch_data = nullptr;
    tell(SANITIZER_CB_DOMAIN_LAUNCH, event, &data);
    return launch_data;
}

void become(unsigned block, unsigned thread) { blockIdx.x = block, threadIdx.x = thread; }

void copy(u64 to, u64 from, u64 bytes, Sanitizer_StreamHandle stream, unsigned direction, unsigned is_async) {
    Sanitizer_MemcpyData data = {};
    data.srcContext = data.dstContext = CONTEXT, data.hSrcStream = data.hDstStream = stream;
    data.srcAddress = from, data.dstAddress = to, data.height = data.depth = 1;
    data.size = data.width = data.srcPitch = data.dstPitch = bytes;
    data.direction = (Sanitizer_MemcpyDirection)direction, data.isAsync = is_async;
    tell(SANITIZER_CB_DOMAIN_MEMCPY, SANITIZER_CBID_MEMCPY_STARTING, &data);
}

void use_event(unsigned id, CUevent event, CUstream stream) {
    Sanitizer_EventData data = {};
    data.event = event, data.context = CONTEXT, data.stream = stream,
    data.hStream = (Sanitizer_StreamHandle)stream;
    tell(SANITIZER_CB_DOMAIN_EVENTS, id, &data);
}

void synchronize(CUstream stream) {
    Sanitizer_SynchronizeData data = {};
    data.context = CONTEXT, data.stream = stream, data.hStream = (Sanitizer_StreamHandle)stream;
    tell(SANITIZER_CB_DOMAIN_SYNCHRONIZE,
         stream ? SANITIZER_CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED : SANITIZER_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED,
         &data);
}

void call(const char *name, unsigned site, u64 argument, CUresult result) {
    u64 arguments[16] = {argument};
    Sanitizer_CallbackData data = {(Sanitizer_ApiCallbackSite)site, name, arguments, &result, nullptr, CONTEXT};
    tell(SANITIZER_CB_DOMAIN_DRIVER_API, 0, &data);
}
}
