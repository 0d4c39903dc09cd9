/*
 * Several ranks in each process, a thread for each. They talk through a host communicator of their own, and the first,
 * which is the main thread, talks to the other processes.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bench/common/job.h"

static struct bench_world processes;
static pthread_t *threads;
static int thread_count;
static int (*thread_main)(void);
static gpucoll_id_t id;

static _Thread_local int thread;
static _Thread_local gpucoll_comm_t siblings;

static struct bench_place own_place(void)
{
    struct bench_place process = processes.place();
    return (struct bench_place){process.rank * thread_count + thread, process.ranks * thread_count,
                                process.node_rank * thread_count + thread, process.node_ranks * thread_count};
}

static void copy_from_first(void *bytes, size_t size)
{
    bench_check(gpucoll_broadcast(bytes, bytes, size, GPUCOLL_UINT8, 0, siblings, GPUCOLL_HOST, NULL));
}

static void wait_for_siblings(void)
{
    bench_check(gpucoll_barrier(siblings, GPUCOLL_HOST, NULL));
}

static void barrier(void)
{
    wait_for_siblings();
    if (thread == 0)
        processes.barrier();
    wait_for_siblings();
}

static void broadcast(void *bytes, size_t size)
{
    if (thread == 0)
        processes.broadcast(bytes, size);
    copy_from_first(bytes, size);
}

static void gather_by(void (*gather_processes)(const void *, void *, size_t), const void *own, void *all, size_t size)
{
    void *of_process = bench_calloc((size_t)thread_count, size);
    bench_check(gpucoll_gather(own, of_process, size, GPUCOLL_UINT8, 0, siblings, GPUCOLL_HOST, NULL));
    if (thread == 0)
        gather_processes(of_process, all, (size_t)thread_count * size);
    free(of_process);
}

static void gather(const void *own, void *all_on_rank_0, size_t size)
{
    gather_by(processes.gather, own, all_on_rank_0, size);
}

static void node_allgather(const void *own, void *all, size_t size)
{
    gather_by(processes.node_allgather, own, all, size);
    copy_from_first(all, (size_t)own_place().node_ranks * size);
}

static void allreduce(void *values, int count, gpucoll_type_t type, gpucoll_op_t op)
{
    bench_check(gpucoll_reduce(values, values, (size_t)count, type, op, 0, siblings, GPUCOLL_HOST, NULL));
    if (thread == 0)
        processes.allreduce(values, count, type, op);
    copy_from_first(values, (size_t)count * gpucoll_type_size(type));
}

static void *node_share(size_t size)
{
    void *memory = thread == 0 ? processes.node_share(size) : NULL;
    int error = errno;
    copy_from_first((void *)&memory, sizeof memory);
    errno = error;
    return memory;
}

static void close_world(void)
{
    bench_check(gpucoll_comm_destroy(siblings));
    if (thread > 0)
        pthread_exit(NULL);
    for (int i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    processes.close();
}

/* Several threads may fail at once, which MPI_Abort does not survive. */
static void abort_job(int status)
{
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&first);
    if (processes.abort)
        processes.abort(status);
    _Exit(status);
}

static void progress(void)
{
    if (thread == 0 && processes.progress)
        processes.progress();
}

static void meet_siblings(void)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    config.name = "threads";
    config.device = GPUCOLL_DEVICE_NONE;
    config.backends = "shm";
    bench_check(gpucoll_comm_from_id(&id, thread, thread_count, &config, &siblings));
}

static void *start(void *index)
{
    thread = (int)(intptr_t)index;
    meet_siblings();
    thread_main();
    return NULL;
}

void bench_world_add_threads(int count, int (*rank_main)(void))
{
    threads = bench_calloc((size_t)count, sizeof *threads);
    thread_count = count;
    thread_main = rank_main;
    bench_check(gpucoll_get_id(&id));
    processes = bench_world;
    bench_world = (struct bench_world){
        .place = own_place,
        .close = close_world,
        .barrier = barrier,
        .broadcast = broadcast,
        .gather = gather,
        .allreduce = allreduce,
        .node_allgather = node_allgather,
        .node_share = node_share,
        .abort = abort_job,
        .progress = progress,
        .mpi_version = processes.mpi_version,
    };
    for (int i = 1; i < count; i++) {
        int error = pthread_create(&threads[i], NULL, start, (void *)(intptr_t)i);
        if (error)
            bench_fail("cannot start a thread for each of %d ranks: %s. Use a smaller -g or -t.", count,
                       strerror(error));
    }
    meet_siblings();
}
