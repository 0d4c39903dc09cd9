/*
 * The thread that serves all of this process's sockets. It calls neither MPI nor CUDA, so neither can stop it, and it
 * lasts as long as the process, since peers take a connection that closes for a death.
 *
 * One lock guards this folder and the services on it, and the thread holds it whenever it calls back. Only the thread
 * may touch a connection. Others change a service's state under the lock, and then wake that service.
 */
#ifndef GC_NET_LOOP_H
#define GC_NET_LOOP_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/base/error.h"

enum { GC_NET_IDLE = INT_MAX };

/* Static, and zeroed but for the first group. */
struct gc_service {
    int (*tend)(void);    /* does what is due, and returns in how many milliseconds more will be, or GC_NET_IDLE */
    void (*forget)(void); /* in a child of fork(), which starts afresh: the parent's connections are not its own */

    atomic_bool woken;
    bool added;
    int64_t due_at;
    struct gc_service *next;
};

void gc_net_lock(void);
void gc_net_unlock(void);

/* With the lock held. Start the thread, unless it runs, and add `service` to those that it tends. */
gpucoll_status_t gc_net_start(struct gc_service *service);

/* Have `service` tended soon. It needs no lock. */
void gc_net_wake(struct gc_service *service);

/* With the lock held. Sleep until the thread has tended some service. */
void gc_net_wait(void);

/*
 * With the lock held. Milliseconds, from more than 0, that stand still while the process is stopped. To tell that from
 * idleness it must be read every GC_NET_TICK_MS.
 */
int64_t gc_net_clock(void);

enum { GC_NET_TICK_MS = 250 };

struct uv_loop_s *gc_net_loop(void);

#endif
