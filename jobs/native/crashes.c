/* Preloaded into each process of a run with core dumps. It records the stack in PID.crash if the process crashes
   on the host, and keeps a process from exiting before the driver has dumped it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>

#include "faulting_instruction.h"
#include "module_offset.h"
#include "process_files.h"

enum { FRAME_LIMIT = 48, SIGNAL_STACK_BYTES = 1 << 16, DUMP_START_MS = 200, DUMP_END_MS = 20000 };
static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static const char *const VARIABLES[] = {
    "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "PYTEST_CURRENT_TEST",
};
static char executable[PATH_MAX];

static void write_line(int file, const char *key, const char *value) {
    char line[PATH_MAX + 64];
    int length = snprintf(line, sizeof line, "%s %.*s\n", key, PATH_MAX, value);
    write_bytes(file, line, length);
}

static void write_variables(int file) {
    for (size_t i = 0; i < sizeof VARIABLES / sizeof *VARIABLES; ++i)
        if (getenv(VARIABLES[i])) write_line(file, VARIABLES[i], getenv(VARIABLES[i]));
}

static void write_stack(int file, void *fault) {
    void *frames[FRAME_LIMIT];
    int count = backtrace(frames, FRAME_LIMIT), first = 0;
    while (first < count && frames[first] != fault) ++first;
    for (int i = first < count ? first : 0; i < count; ++i) {
        Dl_info symbol;
        size_t offset;
        const char *module = module_offset(frames[i], &symbol, &offset);
        if (!module) continue;
        char key[32];
        snprintf(key, sizeof key, "frame %zx", offset + (frames[i] == fault));
        write_line(file, key, module);
    }
}

static int is_cuda_driver(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    return strstr(module->dlpi_name, "/libcuda.so") != NULL;
}

static void ask_for_python_stack(void) {
    const char *number = getenv("GPUDOCTOR_STACK_SIGNAL");
    struct sigaction action;
    if (number && sigaction(atoi(number), NULL, &action) == 0 && action.sa_handler != SIG_DFL) raise(atoi(number));
}

static void on_fatal_signal(int number, siginfo_t *details, void *context) {
    (void)details;
    int file = open_process_file("crash");
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    write_line(file, "signal", text);
    write_line(file, "program", executable);
    write_variables(file);
    write_stack(file, faulting_instruction(context));
    if (dl_iterate_phdr(is_cuda_driver, NULL)) write_line(file, "cuda", "yes");
    if (file >= 0) close(file);
    ask_for_python_stack();
    signal(number, SIG_DFL);
    raise(number);
}

/* With dumps on, a kernel that faults just before it ends is reported as a success, and the dump starts a
   moment later. A call to synchronize here would change the program: it would flush device printf. */
static void wait_for_dump(void *unused) {
    (void)unused;
    char pipe[PATH_MAX], dumping[PATH_MAX];
    if (!process_file_path(pipe, "pipe") || access(pipe, F_OK) || !process_file_path(dumping, "dumping")) return;
    for (int ms = 0; ms < DUMP_START_MS || (ms < DUMP_END_MS && !access(dumping, F_OK)); ms += 10) usleep(10000);
}

/* glibc runs these before the handlers of atexit, in which the CUDA runtime shuts down. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *module) __attribute__((weak));

/* A program that installs handlers of its own, as the JVM does, replaces these. */
__attribute__((constructor)) static void watch_for_crashes(void) {
    static char signal_stack[SIGNAL_STACK_BYTES];
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) return;
    /* Without a stack of its own, the handler could not run after a stack overflow. */
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    if (__cxa_thread_atexit_impl) __cxa_thread_atexit_impl(wait_for_dump, NULL, executable);
    void *unused;
    backtrace(&unused, 1); /* The first call loads a library, which a signal handler must not do. */
    struct sigaction earlier, action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof FATAL_SIGNALS / sizeof *FATAL_SIGNALS; ++i)
        if (sigaction(FATAL_SIGNALS[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(FATAL_SIGNALS[i], &action, NULL);
}
