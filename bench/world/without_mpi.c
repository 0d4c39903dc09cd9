/* With no MPI, the ranks meet in gpucoll_init(), which has them all on one host. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/common/job.h"

static gpucoll_comm_t world;
static struct bench_place place;
static void *shared;
static size_t shared_size;

/* Returns a copy of what it was. An empty setting counts as unset. */
static char *replace_setting(const char *name, const char *value)
{
    const char *before = getenv(name);
    char *copy = strdup(before ? before : "");
    if (!copy || setenv(name, value, 1) != 0)
        bench_fail("out of host memory.");
    return copy;
}

static void restore_setting(const char *name, char *before)
{
    setenv(name, before, 1);
    free(before);
}

/* The user's choice of GPU and back ends is for the communicator that is timed. */
static struct bench_place open_world(bool needs_threads)
{
    (void)needs_threads;
    char *device = replace_setting("GPUCOLL_DEVICE", "none");
    char *backends = replace_setting("GPUCOLL_BACKENDS", "shm");
    bench_check(gpucoll_init(&world));
    restore_setting("GPUCOLL_BACKENDS", backends);
    restore_setting("GPUCOLL_DEVICE", device);
    place = (struct bench_place){gpucoll_rank(world), gpucoll_size(world), gpucoll_rank(world), gpucoll_size(world)};
    return place;
}

static struct bench_place own_place(void)
{
    return place;
}

static void barrier(void)
{
    bench_check(gpucoll_barrier(world, GPUCOLL_HOST, NULL));
}

static void close_world(void)
{
    barrier(); /* the launcher ends every rank once one has failed, and rank 0 may have more to print */
    if (shared)
        munmap(shared, shared_size);
    bench_check(gpucoll_finalize());
}

static void broadcast(void *bytes, size_t size)
{
    bench_check(gpucoll_broadcast(bytes, bytes, size, GPUCOLL_UINT8, 0, world, GPUCOLL_HOST, NULL));
}

static void gather(const void *own, void *all_on_rank_0, size_t size)
{
    bench_check(gpucoll_gather(own, all_on_rank_0, size, GPUCOLL_UINT8, 0, world, GPUCOLL_HOST, NULL));
}

static void allreduce(void *values, int count, gpucoll_type_t type, gpucoll_op_t op)
{
    bench_check(gpucoll_allreduce(values, values, (size_t)count, type, op, world, GPUCOLL_HOST, NULL));
}

static void node_allgather(const void *own, void *all, size_t size)
{
    bench_check(gpucoll_allgather(own, all, size, GPUCOLL_UINT8, world, GPUCOLL_HOST, NULL));
}

static gpucoll_status_t create_comm(const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    gpucoll_id_t id = {{0}};
    if (gpucoll_rank(world) == 0)
        bench_check(gpucoll_get_id(&id));
    broadcast(&id, sizeof id);
    return gpucoll_comm_from_id(&id, gpucoll_rank(world), gpucoll_size(world), config, comm);
}

/* Rank 0 makes the file, and unlinks it as soon as the others have had their turn to open it. */
static int open_shared_file(size_t size)
{
    const bool is_maker = gpucoll_rank(world) == 0;
    char name[64] = "";
    snprintf(name, sizeof name, "/gpucoll-bench-%d", getpid());
    int fd = is_maker ? shm_open(name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR) : -1;
    broadcast(name, sizeof name);
    if (!is_maker)
        fd = shm_open(name, O_RDWR, 0);
    int error = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)size);
    barrier();
    if (is_maker && fd >= 0)
        shm_unlink(name);
    if (error && fd >= 0)
        close(fd);
    errno = error;
    return error ? -1 : fd;
}

static void *node_share(size_t size)
{
    int fd = open_shared_file(size);
    if (fd < 0)
        return NULL;
    shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        bench_fail("cannot map shared memory: %s.", strerror(errno));
    shared_size = size;
    close(fd);
    return shared;
}

const struct bench_world bench_world_without_mpi = {
    .place = own_place,
    .open = open_world,
    .close = close_world,
    .create_comm = create_comm,
    .barrier = barrier,
    .broadcast = broadcast,
    .gather = gather,
    .allreduce = allreduce,
    .node_allgather = node_allgather,
    .node_share = node_share,
};
