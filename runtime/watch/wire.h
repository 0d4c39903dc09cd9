/* The watchdog's sockets. Everything here is for its thread, which holds `lock` whenever it calls back. */
#ifndef GC_WIRE_H
#define GC_WIRE_H

#include <uv.h>

#include "runtime/watch/link.h"

struct gc_wire_setup {
    uv_loop_t *loop;
    pthread_mutex_t *lock;
    const struct gc_address *own;
    gc_hear_fn *hear; /* for the links that other ranks open */
    /* Someone with our user id wants the job's status. Answer with gc_wire_finish(). */
    void (*inspect)(struct gc_link *link);
};

void gc_wire_start(const struct gc_wire_setup *setup);

/* Takes over a bound socket. `for_status` says which kind of visitor it is for. False if it cannot listen. */
bool gc_wire_listen(int fd, bool for_status);

/* Send `text` and close. */
void gc_wire_finish(struct gc_link *link, const char *text);

/* In a child of fork(), whose copies of our sockets would hide the parent's death from its peers. */
void gc_wire_disown(void);

#endif
