/* The host's side of the race check: it runs each of the user's kernels alone under `races.cu`, and writes down
   what that reports. Once its time is up, it checks only each kernel's first launches.

   GPUDOCTOR_SHARED_FILL  a `shared_fill`, for the kernels that GPUDOCTOR_FILL_KERNELS names between commas */
#define _GNU_SOURCE
#include <stddef.h>

#include "../stream_use.h"
#include "allocations.h"
#include "arena_host.h"
#include "race_state.h"
#include "subscribing.h"

enum { FIRST_LAUNCHES = 3, GRAPH_LIMIT = 1021 };
enum { ARENA_FULL = 1 << 5, SAMPLED = 1 << 6, UNCHECKED = 1 << 7 };
static const char *const GAP_NAMES[] = {"threads",     "sites",  "reports", "barriers",
                                        "child-grids", "memory", "sampled", "unchecked"};
static const struct hook HOOKS[] = {
    {3, "on_global_access", 0},
    {4, "on_shared_access", 0},
    {6, "on_barrier", 0},
    {7, "on_warp_barrier", 0},
    {8, "on_shuffle", 0},
    {11, "on_malloc", 1},
    {13, "on_barrier_object", 1},
    {14, "on_async_copy", 1},
    {18, "on_malloc", 1},
    {21, "on_cluster_barrier", 1},
    {0, NULL, 0},
};

struct kernel {
    char *name;
    int module_number, number;
    uint32_t launches, said_flags;
    int is_library, was_checked;
};

struct running {
    struct kernel *kernel;
    CUmodule module;
    uint32_t slot, grid[3], block[3];
    int has_news;
};

static void *kernels, *said_reports;
static struct running running[LAUNCH_SLOTS];
static uint32_t running_count, shared_fill;
static struct device_arena *arena;
static struct race_state state;
static int is_graph_checked, is_arena_in_use;
static double began_s;

static int by_module_and_name(const void *one, const void *other) {
    const struct kernel *left = one, *right = other;
    return left->module_number != right->module_number ? left->module_number - right->module_number
                                                       : strcmp(left->name, right->name);
}

static struct kernel *kernel_of(const char *name, int module_number, int in_graph) {
    static int count;
    struct kernel **found = tfind(&(struct kernel){.name = (char *)name, .module_number = module_number}, &kernels,
                                  by_module_and_name);
    if (found) return *found;
    struct kernel *added = calloc(1, sizeof *added);
    if (!added || !(added->name = strdup(name))) return NULL;
    const char *caller = in_graph ? "" : launching_module();
    added->module_number = module_number;
    added->number = ++count;
    added->is_library = is_library_kernel(name, caller);
    tsearch(added, &kernels, by_module_and_name);
    if (!added->is_library) say("kernel %d %d %.8000s %s", added->number, module_number, name, caller);
    return added;
}

static void say_flags(struct kernel *kernel, uint32_t flags) {
    const uint32_t unsaid = flags & ~kernel->said_flags;
    kernel->said_flags |= flags;
    for (size_t bit = 0; bit < sizeof GAP_NAMES / sizeof *GAP_NAMES; ++bit)
        if (unsaid >> bit & 1) say("gap %s %d", GAP_NAMES[bit], kernel->number);
    if (unsaid & UNEVEN_IN_BLOCK) say("gap uneven %d", kernel->number);
    if (unsaid & USES_HEAP) say("heap %d", kernel->number);
}

static int is_to_be_filled(const char *name) {
    const char *names = getenv("GPUDOCTOR_FILL_KERNELS");
    for (const char *at = names; at && (at = strstr(at, name)); ++at)
        if (at > names && at[-1] == ',' && at[strlen(name)] == ',') return 1;
    return 0;
}

static void use_arena_of(CUcontext context, Sanitizer_StreamHandle stream) {
    arena = arena_for(context, sizeof state, RACE_PAGE_BYTES, shared_fill, stream);
    began_s = now_s();
}

static void begin_launch(const Sanitizer_LaunchData *launch, int in_graph) {
    const struct module *module = module_of(launch->module);
    if (module && module->status == LIBRARY) return;
    struct kernel *kernel =
        kernel_of(launch->functionName ? launch->functionName : "?", module ? module->number : 0, in_graph);
    const int is_wanted = kernel && !kernel->is_library && (!shared_fill || is_to_be_filled(kernel->name));
    const int is_due =
        in_graph ? is_graph_checked : is_wanted && (!is_out_of_time() || kernel->launches < FIRST_LAUNCHES);
    if (!in_graph) use_arena_of(launch->context, launch->hStream);
    const int is_attached = module && module->status == PATCHED && attach_arena(launch, arena, is_due);
    is_arena_in_use |= is_attached;
    if (!is_wanted) return;
    if (!is_attached || running_count == LAUNCH_SLOTS) {
        say_flags(kernel, is_due && !is_attached ? UNCHECKED : SAMPLED);
        return;
    }
    ++kernel->launches;
    running[running_count++] = (struct running){kernel,
                                                launch->module,
                                                launch->gridId % LAUNCH_SLOTS,
                                                {launch->gridDim_x, launch->gridDim_y, launch->gridDim_z},
                                                {launch->blockDim_x, launch->blockDim_y, launch->blockDim_z},
                                                0};
}

/* PID.NUMBER.cubin, in which the job finds the instructions and their lines. */
static void save_cubin(struct module *module) {
    char suffix[32];
    if (module->is_saved++ || !module->cubin) return;
    snprintf(suffix, sizeof suffix, "%d.cubin", module->number);
    int file = open_process_file(suffix);
    write_bytes(file, module->cubin, module->cubin_bytes);
    close(file);
}

/* Says where each function with an executed instruction starts. In a -G build, a kernel calls many. */
static void say_function(const struct running *launch, const char *name, int *unplaced) {
    uint64_t start, bytes;
    int said = 0;
    if (sanitizerGetFunctionPcAndSize(launch->module, name, &start, &bytes)) return;
    for (struct site *site = state.sites; site < state.sites + SITE_LIMIT; ++site) {
        if (site->pc - start >= bytes) continue;
        if (!said++) say("function %d %llu %.8000s", launch->kernel->number, (u64)start, name);
        say("site %llu %u %u", site->pc, site->shared_end ? ~site->inverted_shared_start : 0, site->shared_end);
        --*unplaced;
    }
}

static void say_sites(const struct running *launch) {
    struct module *module = module_of(launch->module);
    int unplaced = 0;
    for (int i = 0; i < SITE_LIMIT; ++i) unplaced += state.sites[i].pc != 0;
    if (!module) return;
    save_cubin(module);
    say_function(launch, launch->kernel->name, &unplaced);
    const struct symbols symbols = symbols_of(module->cubin, module->cubin_bytes);
    for (const Elf64_Sym *each = symbols.first; unplaced > 0 && each < symbols.first + symbols.count; ++each)
        if (ELF64_ST_TYPE(each->st_info) == STT_FUNC && !(each->st_other & CUDA_ENTRY) && each->st_size &&
            symbols.names[each->st_name] != '$')
            say_function(launch, symbols.names + each->st_name, &unplaced);
}

static int by_three_numbers(const void *one, const void *other) { return memcmp(one, other, 3 * sizeof(u64)); }

static int is_new(const struct running *launch, const struct report *report) {
    const u64 identity[] = {report->pc[0], report->pc[1], (u64)launch->kernel->number << 8 | (report->key & 255)};
    u64 *kept = tfind(identity, &said_reports, by_three_numbers) ? NULL : malloc(sizeof identity);
    return kept && tsearch(memcpy(kept, identity, sizeof identity), &said_reports, by_three_numbers);
}

static void say_report(const struct running *launch, const struct report *r) {
    const struct allocation within = r->is_shared ? (struct allocation){0} : allocation_at(r->address);
    say("report %d %u %u %u %u %u %llu %llu %llu %llu %u %u %llu %u %u %u %u %u %u %u %u", launch->kernel->number,
        r->is_shared, r->distance, r->is_same_value, r->follows_atomic, r->size, r->address, (u64)within.start,
        (u64)within.bytes, r->pc[0], r->kind[0], r->thread[0], r->pc[1], r->kind[1], r->thread[1], launch->grid[0],
        launch->grid[1], launch->grid[2], launch->block[0], launch->block[1], launch->block[2]);
}

static int read_state(size_t start, size_t end, Sanitizer_StreamHandle stream) {
    return !sanitizerMemcpyDeviceToHost((char *)&state + start, (char *)arena->handle.state + start, end - start,
                                        stream);
}

static int say_new_reports(void) {
    int count = 0;
    for (const struct report *report = state.reports; report < state.reports + REPORT_LIMIT; ++report)
        for (struct running *launch = running; report->key && launch < running + running_count; ++launch)
            if (launch->slot == report->slot && is_new(launch, report)) {
                say_report(launch, report);
                launch->has_news = ++count;
            }
    return count;
}

static int collect(Sanitizer_StreamHandle stream, int is_graph) {
    uint32_t pages;
    int is_full, has_sites = 0;
    if (!read_usage(arena, stream, &pages, &is_full) ||
        !read_state(0, offsetof(struct race_state, reports), stream) ||
        (state.report_count &&
         !read_state(offsetof(struct race_state, reports), offsetof(struct race_state, sites), stream)))
        return 0;
    if (state.report_count && say_new_reports()) say_current_stack(NULL);
    const uint32_t shared_flags =
        (is_full ? ARENA_FULL : 0) | (!is_graph && state.grid_count > 1 ? HAS_CHILD_GRIDS : 0);
    for (const struct running *launch = running; launch < running + running_count; ++launch) {
        struct kernel *kernel = launch->kernel;
        if (launch->has_news || kernel->launches <= FIRST_LAUNCHES || !kernel->was_checked) {
            if (!has_sites++ && !read_state(offsetof(struct race_state, sites), sizeof state, stream)) return 0;
            say_sites(launch);
        }
        if (!kernel->was_checked++) say("checked %d", kernel->number);
        say_flags(kernel, state.launches[launch->slot].flags | shared_flags);
        if (shared_fill) say("stored %d %llu", kernel->number, state.launches[launch->slot].stored);
    }
    return !clear_arena(arena, pages, stream);
}

static void end_launch(Sanitizer_StreamHandle stream, int is_graph) {
    if (!is_arena_in_use) return;
    if (!collect(stream, is_graph))
        for (uint32_t i = 0; i < running_count; ++i) say_flags(running[i].kernel, UNCHECKED);
    running_count = is_arena_in_use = 0;
    spent_s += now_s() - began_s;
}

/* A graph is checked whole or not at all. Between its nodes nothing may wait for the stream, so its arena comes
 * first. */
static void begin_graph(const Sanitizer_GraphLaunchData *graph) {
    static struct {
        CUgraphExec graph;
        uint32_t launches;
    } seen[GRAPH_LIMIT];
    const size_t at = (size_t)graph->graphExec / 16 % GRAPH_LIMIT;
    if (seen[at].graph != graph->graphExec) seen[at].launches = 0;
    seen[at].graph = graph->graphExec;
    is_graph_checked = !graph->isGraphUpload && (seen[at].launches++ < FIRST_LAUNCHES || !is_out_of_time());
    use_arena_of(graph->context, graph->hStream);
}

static void on_graph(Sanitizer_CallbackId event, const void *data) {
    const Sanitizer_GraphLaunchData *graph = data;
    const Sanitizer_GraphNodeLaunchData *node = data;
    if (event == SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN) begin_graph(graph);
    if (event == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN && node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL &&
        !node->isGraphUpload)
        begin_launch(&node->launchData, 1);
    if (event == SANITIZER_CBID_GRAPHS_LAUNCH_END) end_launch(graph->hStream, 1);
}

static void note_stream_use(enum stream_use use) {
    static int was_said[2];
    if (!__sync_lock_test_and_set(&was_said[use], 1))
        say("uses %s", use == SEVERAL_STREAMS ? "streams" : "async-host-copy");
}

static void on_event(void *unused, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId event, const void *data) {
    (void)unused;
    follow_stream_use(domain, event, data);
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) {
        keep_launches_apart(data);
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE) {
        follow_modules(event, data, HOOKS, 1);
        follow_allocations(event, data, 0);
        if (event == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
            forget_arena(((const Sanitizer_ResourceContextData *)data)->context);
    } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH || domain == SANITIZER_CB_DOMAIN_GRAPHS) {
        pthread_mutex_lock(&launching);
        if (domain == SANITIZER_CB_DOMAIN_GRAPHS) on_graph(event, data);
        else if (event == SANITIZER_CBID_LAUNCH_BEGIN) begin_launch(data, 0);
        else if (event == SANITIZER_CBID_LAUNCH_END) end_launch(((const Sanitizer_LaunchData *)data)->hStream, 0);
        pthread_mutex_unlock(&launching);
    }
}

int InitializeInjection(void) {
    shared_fill = number_in("GPUDOCTOR_SHARED_FILL");
    subscribe(on_event);
    return 1;
}
