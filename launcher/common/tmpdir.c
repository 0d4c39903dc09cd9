#include "launcher/common/tmpdir.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/strings.h"

/* MPICH's, Intel MPI's, Open MPI 4's and 5's, and those of Open MPI's windows. */
#define MPI_SEGMENTS "/dev/shm/{mpich_*shm_,Intel_MPI_,vader_segment.,sm_segment.,osc_sm.,osc_rdma.}*"

char *gc_tmpdir_make(size_t longest)
{
    const char *const bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};

    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        char *path = bases[i] && bases[i][0] == '/' ? gc_format("%s/gpurun.XXXXXX", bases[i]) : NULL;

        if (path && strlen(path) <= longest && mkdtemp(path))
            return path;
        free(path);
    }
    gc_set_error("cannot make a temporary folder: %s.\nSet TMPDIR to a writable one.", strerror(errno));
    return NULL;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *position)
{
    (void)file, (void)kind, (void)position;
    remove(path);
    return 0;
}

void gc_tmpdir_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Returns whether some are still in use. */
static bool remove_unused_segments(time_t since)
{
    glob_t found;
    bool busy = false;

    if (glob(MPI_SEGMENTS, GLOB_NOSORT | GLOB_BRACE, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const int fd = open(found.gl_pathv[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct stat file;

        /* The kernel grants this lease only on a file that nobody else has open or mapped. */
        if (fd >= 0 && fstat(fd, &file) == 0 && file.st_uid == geteuid() && file.st_ctime >= since) {
            if (fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
                unlink(found.gl_pathv[i]);
            else
                busy |= errno == EAGAIN;
        }
        close(fd);
    }
    globfree(&found);
    return busy;
}

void gc_remove_mpi_segments(time_t since)
{
    signal(SIGIO, SIG_IGN); /* which is how a lease is recalled */
    for (int tries = 0; tries < 25 && remove_unused_segments(since); tries++)
        poll(NULL, 0, 20);
}
