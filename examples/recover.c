/*
 * A job that loses a rank and still finishes right. It needs no MPI and no launcher.
 *
 * A supervisor starts the workers, and hands each an id, a rank and a size. One worker is killed half-way. The others
 * get the fault, destroy their communicator, make a smaller one from a new id, and share out the work again.
 *
 *     cc recover.c -o recover $(pkg-config --cflags --libs gpucoll)
 *     ./recover
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <gpucoll.h>

enum { WORKERS = 4, VICTIM = 1, STEPS = 10, ITEMS = 1000 };

struct assignment {
    gpucoll_id_t id;
    int rank, size;
};

struct worker {
    pid_t pid; /* 0 once it has ended */
    int pipe;
};

static void check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK) {
        fprintf(stderr, "%s\n", gpucoll_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Sum `value` over the ranks, on the GPU if there is one. It changes only if the sum is known to be good. */
static gpucoll_status_t sum(gpucoll_comm_t comm, void *buffer, int64_t *value)
{
    int64_t result;
    gpucoll_status_t status = gpucoll_copy(comm, buffer, value, sizeof *value, 0);

    if (!status)
        status = gpucoll_allreduce(buffer, buffer, 1, GPUCOLL_INT64, GPUCOLL_SUM, comm, 0, NULL);
    if (!status)
        status = gpucoll_copy(comm, &result, buffer, sizeof result, 0);
    if (!status)
        status = gpucoll_sync(comm, 0);
    if (!status)
        *value = result;
    return status;
}

/* Go on from `*done` steps, until the last or a fault. */
static gpucoll_status_t run_steps(gpucoll_comm_t comm, int worker, int *done, int64_t results[STEPS])
{
    void *buffer;
    gpucoll_status_t status = gpucoll_alloc(comm, sizeof *results, GPUCOLL_MEMORY_AUTO, &buffer);

    /* A fault may have reached one rank a step before another, so all go back to where the slowest is. */
    if (!status)
        status = gpucoll_allreduce(done, done, 1, GPUCOLL_INT32, GPUCOLL_MIN, comm, GPUCOLL_HOST, NULL);
    while (!status && *done < STEPS) {
        if (worker == VICTIM && *done == STEPS / 2)
            raise(SIGKILL);
        results[*done] = 0;
        for (int item = gpucoll_rank(comm); item < ITEMS; item += gpucoll_size(comm))
            results[*done] += item + *done;
        status = sum(comm, buffer, &results[*done]);
        *done += !status;
    }
    return status; /* destroying the communicator frees the buffer */
}

static int work(int worker, int assignments)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    struct assignment next;
    int64_t results[STEPS] = {0};
    int done = 0, wrong = 0;

    config.on_fault = GPUCOLL_ON_FAULT_RETURN;
    config.timeout = 60; /* a worker that dies before it has joined never comes */
    while (done < STEPS && read(assignments, &next, sizeof next) == sizeof next) {
        gpucoll_comm_t comm;
        gpucoll_status_t status;

        check(gpucoll_comm_from_id(&next.id, next.rank, next.size, &config, &comm));
        status = run_steps(comm, worker, &done, results);
        if (status == GPUCOLL_ERR_PEER)
            printf("worker %d lost a peer after %d steps\n", worker, done);
        else
            check(status);
        gpucoll_comm_destroy(comm); /* after a fault, it returns that once more */
    }
    for (int step = 0; step < STEPS; step++)
        wrong += results[step] != ITEMS * (ITEMS - 1) / 2 + ITEMS * step;
    printf("worker %d finished %d steps, %d wrong\n", worker, done, wrong);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

static struct worker start_worker(int worker)
{
    int ends[2];
    const pid_t pid = pipe(ends) == 0 ? fork() : -1;

    if (pid < 0) {
        perror("cannot start a worker");
        exit(EXIT_FAILURE);
    }
    close(ends[pid == 0]);
    if (pid == 0)
        exit(work(worker, ends[0]));
    return (struct worker){pid, ends[1]};
}

/* The supervisor is no rank, so the id does not depend on any worker's life. */
static void assign(const struct worker *workers, int size)
{
    struct assignment next = {.size = size};

    check(gpucoll_get_id(&next.id));
    for (int i = 0; i < WORKERS; i++)
        if (workers[i].pid && write(workers[i].pipe, &next, sizeof next) == sizeof next)
            next.rank++;
}

int main(void)
{
    struct worker workers[WORKERS];
    int failures = 0;

    for (int i = 0; i < WORKERS; i++)
        workers[i] = start_worker(i);
    assign(workers, WORKERS);
    for (int left = WORKERS - 1; left >= 0; left--) {
        int status;
        const pid_t ended = wait(&status);

        for (int i = 0; i < WORKERS; i++)
            if (workers[i].pid == ended)
                workers[i].pid = 0;
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && left > 0)
            assign(workers, left);
        else
            failures += status != 0;
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
