/* Patches each module as it loads, unless its kernels are a library's.

   GPUDOCTOR_PATCH      the fatbin with the callbacks
   GPUDOCTOR_LIBRARIES  a regular expression that matches "KERNEL in FILE" for the kernels to leave alone */
#pragma once

#include <elf.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>

#include <sanitizer.h>

#include "report_file.h"

enum { CUDA_ENTRY = 0x10, KERNELS_TO_ASK = 32, CUBIN_BYTES_LIMIT = 512 << 20, CONTEXT_LIMIT = 64 };

struct hook {
    int instruction; /* A number, since older headers lack some of the names. */
    const char *callback;
    int is_optional;
};

struct module {
    CUmodule handle;
    enum { PATCHED, LIBRARY, NOT_PATCHED } status;
    int number, is_saved;
    char *cubin;
    size_t cubin_bytes;
};

struct symbols {
    const Elf64_Sym *first;
    size_t count;
    const char *names;
};

static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;
static void *modules;
static regex_t library_pattern;
static CUcontext contexts_with_patch[CONTEXT_LIMIT];
static size_t kept_cubin_bytes;

static int by_first_pointer(const void *one, const void *other) {
    uintptr_t left = *(const uintptr_t *)one, right = *(const uintptr_t *)other;
    return (left > right) - (left < right);
}

static void *find_by_pointer(void *const *tree, const void *key) {
    void **found = tfind(&key, tree, by_first_pointer);
    return found ? *found : NULL;
}

static struct symbols symbols_of(const char *cubin, size_t bytes) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin;
    if (cubin && bytes >= sizeof *header && !memcmp(cubin, ELFMAG, SELFMAG) &&
        header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) <= bytes) {
        const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + header->e_shoff);
        for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; ++each)
            if (each->sh_type == SHT_SYMTAB)
                return (struct symbols){(const Elf64_Sym *)(cubin + each->sh_offset),
                                        each->sh_size / sizeof(Elf64_Sym),
                                        cubin + sections[each->sh_link].sh_offset};
    }
    return (struct symbols){0};
}

static int is_library_kernel(const char *name, const char *caller) {
    char text[2048 + PATH_MAX];
    snprintf(text, sizeof text, "%.2000s in %s%s", name, *caller ? "/" : "", caller);
    return regexec(&library_pattern, text, 0, NULL, 0) == 0 || (*caller && is_library_kernel(name, ""));
}

static int is_library(const Sanitizer_ResourceModuleData *loaded) {
    const struct symbols symbols = symbols_of(loaded->pCubin, loaded->cubinSize);
    const char *caller = launching_module();
    int asked = 0;
    for (size_t i = 0; i < symbols.count && asked < KERNELS_TO_ASK; ++i) {
        if (ELF64_ST_TYPE(symbols.first[i].st_info) != STT_FUNC || !(symbols.first[i].st_other & CUDA_ENTRY))
            continue;
        const char *name = symbols.names + symbols.first[i].st_name;
        if (!is_library_kernel(name, caller)) return 0;
        ++asked;
    }
    return asked || is_library_kernel("", caller);
}

static SanitizerResult load_patch(CUcontext context) {
    CUcontext *vacant = NULL;
    for (CUcontext *each = contexts_with_patch; each < contexts_with_patch + CONTEXT_LIMIT; ++each) {
        if (*each == context) return SANITIZER_SUCCESS;
        if (!*each) vacant = each;
    }
    SanitizerResult result = sanitizerAddPatchesFromFile(getenv("GPUDOCTOR_PATCH"), context);
    if (!result && vacant) *vacant = context;
    return result;
}

static void forget_patch(CUcontext context) {
    for (int i = 0; i < CONTEXT_LIMIT; ++i)
        if (contexts_with_patch[i] == context) contexts_with_patch[i] = NULL;
}

static SanitizerResult patch(const Sanitizer_ResourceModuleData *loaded, const struct hook *hooks) {
    SanitizerResult result = load_patch(loaded->context);
    for (const struct hook *hook = hooks; !result && hook->callback; ++hook) {
        result =
            sanitizerPatchInstructions((Sanitizer_InstructionId)hook->instruction, loaded->module, hook->callback);
        if (hook->is_optional) result = SANITIZER_SUCCESS;
    }
    return result ? result : sanitizerPatchModule(loaded->module);
}

static void forget_module(CUmodule handle) {
    struct module *module = find_by_pointer(&modules, handle);
    if (!module) return;
    tdelete(module, &modules, by_first_pointer);
    kept_cubin_bytes -= module->cubin_bytes;
    free(module->cubin);
    free(module);
}

static void add_module(const Sanitizer_ResourceModuleData *loaded, const struct hook *hooks, int keep_cubin) {
    static int count;
    forget_module(loaded->module);
    struct module *module = calloc(1, sizeof *module);
    if (!module) return;
    *module = (struct module){.handle = loaded->module, .status = LIBRARY, .number = ++count};
    if (!is_library(loaded)) {
        SanitizerResult result = getenv("GPUDOCTOR_PATCH") ? patch(loaded, hooks) : SANITIZER_ERROR_NOT_SUPPORTED;
        module->status = result ? NOT_PATCHED : PATCHED;
    }
    if (module->status == PATCHED && keep_cubin && loaded->pCubin &&
        kept_cubin_bytes + loaded->cubinSize < CUBIN_BYTES_LIMIT && (module->cubin = malloc(loaded->cubinSize))) {
        memcpy(module->cubin, loaded->pCubin, module->cubin_bytes = loaded->cubinSize);
        kept_cubin_bytes += loaded->cubinSize;
    }
    tsearch(module, &modules, by_first_pointer);
}

static struct module *module_of(CUmodule handle) {
    pthread_mutex_lock(&modules_lock);
    struct module *module = find_by_pointer(&modules, handle);
    pthread_mutex_unlock(&modules_lock);
    return module;
}

static void follow_modules(Sanitizer_CallbackId event, const void *data, const struct hook *hooks,
                           int keep_cubins) {
    const Sanitizer_ResourceModuleData *module = data;
    const Sanitizer_ResourceContextData *context = data;
    if (event != SANITIZER_CBID_RESOURCE_MODULE_LOADED &&
        event != SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING &&
        event != SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        return;
    pthread_mutex_lock(&modules_lock);
    if (event == SANITIZER_CBID_RESOURCE_MODULE_LOADED) add_module(module, hooks, keep_cubins);
    else if (event == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) forget_module(module->module);
    else forget_patch(context->context);
    pthread_mutex_unlock(&modules_lock);
}

static int read_library_pattern(void) {
    const char *pattern = getenv("GPUDOCTOR_LIBRARIES");
    return regcomp(&library_pattern, pattern ? pattern : "^$", REG_EXTENDED | REG_NOSUB);
}
