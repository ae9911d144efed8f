/* Where a signal interrupted its thread. */
#pragma once

#include <stddef.h>
#include <ucontext.h>

static inline void *faulting_instruction(const ucontext_t *context) {
#if defined(__x86_64__)
    return (void *)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return (void *)context->uc_mcontext.pc;
#else
    return NULL;
#endif
}
