/*
 * Rank 0 makes a file, and the others open it by path. The first choice is a memfd, reached through /proc: it needs no
 * /dev/shm and cannot outlive the job. Ranks that cannot see each other's /proc get a file in /dev/shm, which is
 * unlinked as soon as all have opened it.
 */
#include "runtime/memory/shm_segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/descriptors.h"
#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* from Linux 5.14 */
#endif

struct address {
    char path[64];
    dev_t device;
    ino_t inode;
};

static gpucoll_status_t create(bool named, size_t bytes, struct address *address, int *fd)
{
    struct rlimit limit;
    struct stat file;

    /* The limit covers a memfd too, and going past it raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return gc_fail(GPUCOLL_ERR_MEMORY,
                       "%zu bytes of shared memory are more than the limit on a file's size.\nRaise ulimit -f.", bytes);
    if (named) {
        snprintf(address->path, sizeof address->path, "/dev/shm/gpucoll-%d-%" PRIx64, getpid(), (uint64_t)gc_now());
        *fd = open(address->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    } else {
        *fd = memfd_create("gpucoll", MFD_CLOEXEC);
        snprintf(address->path, sizeof address->path, "/proc/%d/fd/%d", getpid(), *fd);
    }
    if (*fd < 0 || ftruncate(*fd, (off_t)bytes) != 0 || fstat(*fd, &file) != 0)
        return gc_fail_errno(errno, "create shared memory");
    address->device = file.st_dev;
    address->inode = file.st_ino;
    return GPUCOLL_OK;
}

static gpucoll_status_t attach(const struct address *address, int *fd)
{
    struct stat file;

    /* In another PID namespace the path may name some other file, which must not even be opened. */
    if (stat(address->path, &file) != 0 || file.st_dev != address->device || file.st_ino != address->inode)
        return gc_fail(GPUCOLL_ERR_SYSTEM,
                       "cannot see the shared memory of another rank on this host.\n"
                       "Give the ranks one /dev/shm, or a different NCCL_HOSTID wherever they share none.");
    *fd = open(address->path, O_RDWR | O_CLOEXEC);
    return *fd < 0 ? gc_fail_errno(errno, "open shared memory") : GPUCOLL_OK;
}

/* On success every rank has the file open. */
static gpucoll_status_t share_file(const struct gc_team *team, bool named, size_t bytes, int *fd)
{
    struct address address = {0};
    gpucoll_status_t status = gc_team_agree(team, team->rank == 0 ? create(named, bytes, &address, fd) : GPUCOLL_OK);

    if (!status) {
        status = gc_team_broadcast(team, &address, sizeof address, 0);
        status = gc_team_agree(team, status || team->rank == 0 ? status : attach(&address, fd));
    }
    if (named && team->rank == 0 && *fd >= 0)
        unlink(address.path);
    if (status && *fd >= 0) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

static gpucoll_status_t map(struct gc_shm_segment *segment, int fd, size_t offset, size_t bytes)
{
    void *base;
    int error = 0;

    /* tmpfs hands out pages on first touch: later, a full one would mean SIGBUS, and the toucher might be far away. */
    if (bytes)
        while ((error = posix_fallocate(fd, (off_t)offset, (off_t)bytes)) == EINTR)
            continue;
    if (error)
        return gc_fail_errno(error, "reserve shared memory");
    base = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return gc_fail_errno(errno, "map shared memory");
    segment->base = base;
    return GPUCOLL_OK;
}

/* Turn each rank's size into its offset. A memfd has no limit of its own, and would sooner wake the OOM killer. */
static gpucoll_status_t lay_out(size_t *sizes, int ranks, size_t *total)
{
    const size_t memory = gc_memory_size();

    *total = 0;
    for (int rank = 0; rank < ranks; rank++) {
        size_t bytes = sizes[rank];

        if (bytes > memory - *total)
            return gc_fail(GPUCOLL_ERR_MEMORY,
                           "the ranks of %s ask for more than its %zu MiB of memory.\nAsk for fewer bytes.",
                           gc_host_name(), memory >> 20);
        sizes[rank] = *total;
        *total += gc_round_up(bytes, gc_page_size());
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_shm_segment_open(struct gc_shm_segment *segment, const struct gc_team *team, size_t bytes,
                                     size_t spare_bytes)
{
    size_t *offsets = gc_team_gather(team, &(size_t){bytes + spare_bytes}, sizeof bytes);
    bool is_named = false;
    gpucoll_status_t status;
    int fd = -1;

    *segment = (struct gc_shm_segment){.parts = gc_team_calloc(team, (size_t)team->size * sizeof(char *))};
    status = offsets && segment->parts ? gc_team_agree(team, lay_out(offsets, team->size, &segment->bytes))
                                       : GPUCOLL_ERR_MEMORY;
    gc_descriptors_reserve();
    if (!status && (is_named = share_file(team, false, segment->bytes, &fd) != GPUCOLL_OK))
        status = share_file(team, true, segment->bytes, &fd);
    gc_descriptors_release();
    /* /dev/shm can fill up, and an older kernel would say so only with SIGBUS. */
    if (is_named && madvise(NULL, 0, MADV_POPULATE_WRITE) != 0)
        bytes += spare_bytes;
    if (!status) {
        status = gc_team_agree(team, map(segment, fd, offsets[team->rank], gc_round_up(bytes, gc_page_size())));
        close(fd);
    }
    for (int rank = 0; !status && rank < team->size; rank++)
        segment->parts[rank] = segment->base + offsets[rank];
    if (status)
        gc_shm_segment_close(segment);
    free(offsets);
    return status;
}

gpucoll_status_t gc_shm_segment_commit(char *start, size_t bytes)
{
    const size_t before = (uintptr_t)start % gc_page_size();

    while (madvise(start - before, before + bytes, MADV_POPULATE_WRITE) != 0 && errno != EINVAL)
        if (errno != EINTR)
            return gc_fail(GPUCOLL_ERR_MEMORY,
                           "cannot reserve %zu bytes of shared memory for messages.\n"
                           "Free some memory, or make room in /dev/shm.",
                           bytes);
    return GPUCOLL_OK;
}

void gc_shm_segment_close(struct gc_shm_segment *segment)
{
    if (segment->base)
        munmap(segment->base, segment->bytes);
    free(segment->parts);
    *segment = (struct gc_shm_segment){0};
}
