#include "launcher/rank/sweeper.h"

#include <sys/socket.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "launcher/common/tmpdir.h"

int gc_sweeper_start(time_t since)
{
    int ends[2];
    char dismissal;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    if (gc_fork_detached(ends[1], -1)) {
        if (read(ends[1], &dismissal, sizeof dismissal) == 0)
            gc_remove_mpi_segments(since);
        _exit(0);
    }
    close(ends[1]);
    return ends[0];
}

void gc_sweeper_dismiss(int sweeper)
{
    if (sweeper < 0)
        return;
    send(sweeper, "", 1, MSG_NOSIGNAL);
    close(sweeper);
}
