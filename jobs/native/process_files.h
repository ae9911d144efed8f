/* Each process writes its own files, PID.SUFFIX, in the directory that the job names. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A program that closes every descriptor must not get one of ours back for a file of its own. */
enum { HIGH_DESCRIPTOR = 900 };

static inline int process_file_path(char path[PATH_MAX], const char *suffix) {
    const char *directory = getenv("GPUDOCTOR_PROCESS_DIR");
    return directory && snprintf(path, PATH_MAX, "%s/%d.%s", directory, getpid(), suffix) < PATH_MAX;
}

static inline int open_process_file(const char *suffix) {
    char path[PATH_MAX];
    int low = process_file_path(path, suffix) ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0) return low;
    close(low);
    return high;
}

/* A failed write loses evidence, and must not disturb the program. */
static inline void write_bytes(int file, const void *bytes, size_t count) {
    if (file >= 0 && write(file, bytes, count) < 0) return;
}

/* PID.command: the executable, and then each argument, all ended by NUL. */
static inline void record_command(void) {
    static char bytes[1 << 16];
    ssize_t length = readlink("/proc/self/exe", bytes, PATH_MAX);
    int source = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), file = open_process_file("command");
    if (length > 0 && length <= PATH_MAX && file >= 0 && ftruncate(file, 0) == 0) {
        bytes[length++] = 0;
        ssize_t more = read(source, bytes + length, sizeof bytes - length);
        write_bytes(file, bytes, length + (more > 0 ? more : 0));
    }
    close(source);
    close(file);
}
