/* Threads that make calls at the same time, under MPI_THREAD_MULTIPLE. */
#include <pthread.h>

#include "tests/cuda_aware/numbers.h"

enum { THREADS = 3, ROUNDS = 12 };

struct worker {
    pthread_t thread;
    int index;
    MPI_Comm comm;
    struct memory inherited; /* of a receive that the main thread has posted */
    MPI_Request request;
};

static int first_number(int sender, const struct worker *worker, int round)
{
    return 10000 * sender + 100 * worker->index + round;
}

static void run_round(const struct worker *worker, int round)
{
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, tag = worker->index;
    const int count = round % 5 == 1 ? LARGE : round % 5 == 2 ? MEDIUM : SMALL;
    const struct memory send = create_numbers(count, first_number(rank, worker, round), DEVICE);
    const struct memory recv = create_numbers(count, BLANK, (round + tag) % 3 ? DEVICE : MALLOC);
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;

    MPI_Isend(send.at, count, MPI_INT, next, tag, WORLD, &request);
    if (round % 2) {
        MPI_Recv(recv.at, count, MPI_INT, previous, tag, WORLD, &status);
    } else {
        MPI_Mprobe(previous, tag, WORLD, &message, &status);
        MPI_Mrecv(recv.at, count_in(&status), MPI_INT, &message, &status);
    }
    CHECK(count_in(&status) == count);
    CHECK_NUMBERS(&recv, count, first_number(previous, worker, round));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Iallreduce(send.at, recv.at, count, MPI_INT, MPI_MIN, worker->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_NUMBERS(&recv, count, first_number(0, worker, round));
    free_memory(&recv);
    free_memory(&send);
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    load_cuda();
    for (int round = 0; round < ROUNDS; round++)
        run_round(worker, round);
    send_numbers(LARGE, worker->index, DEVICE, (rank + 1) % ranks, THREADS + worker->index);
    MPI_Wait(&worker->request, MPI_STATUS_IGNORE);
    CHECK_NUMBERS(&worker->inherited, LARGE, worker->index);
    check_context();
    return NULL;
}

void case_threads(void)
{
    struct worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.index = i, .inherited = create_numbers(LARGE, BLANK, DEVICE)};
        MPI_Comm_dup(WORLD, &workers[i].comm);
        MPI_Irecv(workers[i].inherited.at, LARGE, MPI_INT, MPI_ANY_SOURCE, THREADS + i, WORLD, &workers[i].request);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&workers[i].comm);
        free_memory(&workers[i].inherited);
    }
}
