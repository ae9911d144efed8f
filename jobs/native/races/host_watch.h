/* Catches the host as it touches pinned memory of a copy that it has not waited for, by protecting the pages.
   The copy has in fact ended by then, so after the report the program simply goes on. */
#pragma once

#include <sys/mman.h>

#include "../faulting_instruction.h"
#include "operations.h"

enum { WATCH_LIMIT = 128 };

struct watch {
    const struct operation *copy;
    struct range bytes, pages;
    int is_target; /* The copy writes it, so the host may not even read it. */
};

static struct watch watches[WATCH_LIMIT];
static int watch_count, needs_protecting;
static u64 readable_page;
static struct sigaction earlier_handler;
static __thread int call_depth; /* Of calls into the driver. */

static u64 page_of(u64 address) { return address - address % getpagesize(); }
static int holds(struct range range, u64 address) { return range.start <= address && address < range.end; }
static void protect(struct range pages, int rights) {
    mprotect((void *)pages.start, pages.end - pages.start, rights);
}

static void end_watch(struct watch *watch) {
    protect(watch->pages, PROT_READ | PROT_WRITE);
    *watch = watches[--watch_count];
    needs_protecting = 1; /* Another may share its pages. */
}

static struct watch *watch_of(u64 address, int is_target, int by_page) {
    for (struct watch *each = watches; each < watches + watch_count; ++each)
        if (each->is_target == is_target && holds(by_page ? each->pages : each->bytes, address)) return each;
    return NULL;
}

static void judge_touch(u64 address, void *instruction) {
    const struct range page = {page_of(address), page_of(address) + getpagesize()};
    struct watch *touched = watch_of(address, 1, 0);
    Dl_info module;
    needs_protecting = 1;
    if (call_depth || (dladdr(instruction, &module) && is_launch_layer(&module))) {
        protect(page, PROT_READ | PROT_WRITE);
    } else if (!touched && readable_page != page.start && watch_of(address, 1, 1)) {
        /* It lies beside a copy's target. If it faults again now, it is a write. */
        say_gap_once("shared-page");
        readable_page = page.start;
        protect(page, PROT_READ);
    } else if (touched || (touched = watch_of(address, 0, 0))) {
        say_pair(CERTAIN, touched->copy, touched->is_target ? WRITES : READS, "<host>",
                 touched->is_target ? READS : WRITES, (struct range){address, address + 1}, instruction);
        end_watch(touched);
    } else {
        if (watch_of(address, 0, 1)) say_gap_once("shared-page");
        protect(page, PROT_READ | PROT_WRITE);
    }
}

static void on_segmentation_fault(int number, siginfo_t *details, void *context) {
    const u64 address = (u64)details->si_addr;
    pthread_mutex_lock(&order_lock);
    /* Another thread may have ended the watch since the fault. */
    const int is_ours = details->si_code == SEGV_ACCERR && (watch_of(address, 0, 1) || watch_of(address, 1, 1) ||
                                                            allocation_at(address).place != ON_DEVICE);
    if (is_ours) judge_touch(address, faulting_instruction(context));
    pthread_mutex_unlock(&order_lock);
    if (is_ours) return;
    if (earlier_handler.sa_flags & SA_SIGINFO) earlier_handler.sa_sigaction(number, details, context);
    else if (!sigaction(number, &earlier_handler, NULL)) raise(number);
}

/* A system call fails on a protected page. So a page that the copy shares is left alone in registered memory,
   which lies in the heap or a stack, and around a large piece of a buffer, whose next piece may come from a file.
 */
static struct range pages_to_protect(struct range bytes, struct allocation within) {
    const u64 last = getpagesize() - 1;
    const int is_pinned = within.place == PINNED, is_small = bytes.end - bytes.start <= last;
    const int owns_first = is_pinned && (is_small || bytes.start == within.start);
    const int owns_last = is_pinned && (is_small || bytes.end == within.start + within.bytes);
    return (struct range){page_of(bytes.start + (owns_first ? 0 : last)),
                          page_of(bytes.end + (owns_last ? last : 0))};
}

static void watch_copy(const struct operation *copy, struct range bytes, int is_target) {
    const struct allocation within = allocation_at(bytes.start);
    if (within.place == ON_DEVICE) return;
    const struct range pages = pages_to_protect(bytes, within);
    for (struct watch *each = watches; each < watches + watch_count; ++each)
        if (each->copy->stream == copy->stream && each->is_target == is_target &&
            !memcmp(&each->bytes, &bytes, sizeof bytes)) {
            each->copy = copy;
            return;
        }
    if (pages.start > bytes.start || pages.end < bytes.end) say_gap_once("shared-page");
    if (watch_count == WATCH_LIMIT) say_gap_once("copies");
    else if (pages.start < pages.end) watches[watch_count++] = (struct watch){copy, bytes, pages, is_target};
    needs_protecting = 1;
}

static void end_watches_of_ended_copies(void) {
    for (int i = watch_count; i--;)
        if (has_ended(watches[i].copy, &host_clock)) end_watch(&watches[i]);
}

static void protect_watched_pages(void) {
    struct sigaction current, ours = {.sa_sigaction = on_segmentation_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if (!needs_protecting || !watch_count) return;
    if (!sigaction(SIGSEGV, &ours, &current) && current.sa_sigaction != on_segmentation_fault)
        earlier_handler = current;
    for (int is_target = 0; is_target < 2; ++is_target)
        for (const struct watch *each = watches; each < watches + watch_count; ++each)
            if (each->is_target == is_target) protect(each->pages, is_target ? PROT_NONE : PROT_READ);
    needs_protecting = 0;
    readable_page = 0;
}
