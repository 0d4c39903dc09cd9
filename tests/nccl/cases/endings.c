/* Untidy endings that NCCL allows once a rank's calls have finished. No rank waits for the others first. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/nccl/cases.h"

enum { LINGER_MS = 8000 };

static struct comm used_comm(void)
{
    struct comm comm = comm_open();

    exercise(&comm);
    return comm;
}

void endings_orders(void)
{
    struct comm comms[3];

    for (size_t i = 0; i < COUNT_OF(comms); i++)
        comms[i] = used_comm();
    for (size_t i = 0; i < COUNT_OF(comms); i++)
        comm_destroy(&comms[((size_t)self.first + i) % COUNT_OF(comms)]);
}

/* First all ranks abort, and then only some. */
void endings_abort(void)
{
    struct comm first = used_comm();
    struct comm second = used_comm();

    comm_abort(&first);
    exercise(&second);
    (self.first % 2 ? comm_abort : comm_destroy)(&second);
}

static bool may_exit(void)
{
    if (self.count < options.per_process)
        skip("a thread that exits would end the other ranks of its process");
    return self.count == options.per_process;
}

/* Rank 0 leaves in order, after the others have gone. */
static void leave_by(void (*leave)(int))
{
    if (!may_exit())
        return;

    struct comm first = used_comm();

    used_comm();
    if (self.first > 0)
        leave(0);
    wait_for_other_processes_to_end();
    comm_destroy(&first);
}

void exits_exit(void)
{
    leave_by(exit);
}

void exits_at_once(void)
{
    leave_by(_exit);
}

/* Rank 0 writes its results while a watchdog polls. The others have destroyed one communicator, and left the other. */
void exits_linger(void)
{
    if (!may_exit())
        return;

    struct comm destroyed = used_comm();
    struct comm left = used_comm();

    if (self.first > 0) {
        comm_destroy(&destroyed);
        (self.first % 2 ? exit : _exit)(0);
    }
    wait_for_other_processes_to_end();
    for (int waited = 0; waited < LINGER_MS; waited += 100) {
        comm_check(&destroyed);
        comm_check(&left);
        sleep_ms(100);
    }
    comm_destroy(&destroyed);
    comm_destroy(&left);
}
