/* PID.found: one line for each thing that a check saw, written at once, so that a crash loses none.
   `jobs/races/found.py` reads it. */
#pragma once

#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "../launching_module.h"
#include "../module_offset.h"
#include "../process_files.h"

enum { REPORT_BYTES_LIMIT = 24 << 20, PYTHON_STACK_BYTES = 1 << 14, LINE_BYTES = 1 << 14 };

struct host_stack {
    int depth;
    void *frames[FRAME_LIMIT];
    char *python;
};

static int report_file = -1;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    static size_t total;
    static const char FULL[] = "gap output-full\n";
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (length < 0 || total > REPORT_BYTES_LIMIT) return;
    if (length >= LINE_BYTES) length = LINE_BYTES - 1;
    line[length++] = '\n';
    write_bytes(report_file, line, length);
    if ((total += length) > REPORT_BYTES_LIMIT) write_bytes(report_file, FULL, sizeof FULL - 1);
}

static void open_report_file(void) {
    void *unused;
    backtrace(&unused, 1); /* The first call loads a library, which a signal handler must not do. */
    record_command();
    report_file = open_process_file("found");
}

/* At the signal, the Python hook writes this thread's stack. That needs no GIL, which the thread may not hold. */
static size_t read_python_stack(char text[PYTHON_STACK_BYTES]) {
    const char *number = getenv("GPUDOCTOR_STACK_SIGNAL");
    struct sigaction action;
    char path[PATH_MAX];
    if (!number || sigaction(atoi(number), NULL, &action) || action.sa_handler == SIG_DFL) return 0;
    int file = process_file_path(path, "stack") ? open(path, O_RDWR | O_TRUNC | O_CLOEXEC) : -1;
    if (file < 0) return 0;
    raise(atoi(number));
    ssize_t length = read(file, text, PYTHON_STACK_BYTES - 1);
    close(file);
    text[length > 0 ? length : 0] = 0;
    return length > 0 ? length : 0;
}

static void say_stack(const struct host_stack *stack) {
    say("stack");
    for (int i = 0; i < stack->depth; ++i) {
        Dl_info symbol;
        size_t offset;
        const char *module = module_offset(stack->frames[i], &symbol, &offset);
        if (module && !is_launch_layer(&symbol)) say("frame %zx %s", offset, module);
    }
    for (const char *line = stack->python; line && *line; line += strspn(line, "\n")) {
        int length = strcspn(line, "\n");
        say("python %.*s", length, line);
        line += length;
    }
}

/* `fault` is the instruction that a signal interrupted, or null. */
static void say_current_stack(void *fault) {
    char python[PYTHON_STACK_BYTES];
    struct host_stack stack = {.python = read_python_stack(python) ? python : NULL};
    stack.depth = backtrace(stack.frames, FRAME_LIMIT);
    for (int i = 0; i < stack.depth; ++i)
        if (stack.frames[i] == fault) stack.frames[i] = (char *)fault + 1;
    say_stack(&stack);
    if (getenv("PYTEST_CURRENT_TEST")) say("test %s", getenv("PYTEST_CURRENT_TEST"));
}
