/* Work that may block for good, such as dlopen(). It runs on a thread of its own, which the caller can abandon. */
#ifndef GC_DEBUG_ERRAND_H
#define GC_DEBUG_ERRAND_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It is static, and zeroed but for its first four fields. */
struct gc_errand {
    const char *name;
    void (*run)(void *data);
    void *data; /* static too, since the thread may outlive the call; NULL if there is none */
    size_t size;
    _Atomic uint32_t owner; /* the process in which it is under way, or 0 */
    _Atomic uint32_t users; /* the caller and the thread; the last to leave clears `owner` */
    _Atomic uint32_t is_done;
};

/* The time of gc_now() that is so far ahead. */
int64_t gc_deadline_in(int milliseconds);

/* Wait while the word holds `seen`. False if the deadline came first. */
bool gc_await_change(const _Atomic uint32_t *word, uint32_t seen, int64_t deadline);

/*
 * Run the errand on a copy of `data`, and copy that back. If the deadline comes first, return false and leave `data`
 * as it was. An errand has one thread at most, so this first waits for any that was abandoned.
 */
bool gc_errand_run(struct gc_errand *errand, void *data, int64_t deadline);

#endif
