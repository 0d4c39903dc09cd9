/* What else MPI promises a program. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

/* Ints that repay the set-up of a communicator in one call. */
enum { PLENTY = 1 << 20 };

enum { TOO_MANY = 34, THREADS = 3 };

static void count_ranks(MPI_Comm comm, int expected)
{
    int count = 1;

    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
    CHECK(count == expected);
}

static MPI_Comm set_up(MPI_Comm comm)
{
    int *buffer = allocate(PLENTY * sizeof(int)), size;

    buffer[PLENTY - 1] = 1;
    MPI_Allreduce(MPI_IN_PLACE, buffer, PLENTY, MPI_INT, MPI_SUM, comm);
    MPI_Comm_size(comm, &size);
    CHECK(buffer[PLENTY - 1] == size);
    free(buffer);
    return comm;
}

void case_left_to_mpi(void)
{
    MPI_Op sum = create_sum();
    MPI_Comm side, inter;
    long double wide = 1;
    int mine = input(rank, 0), one = 1, result = 0;

    MPI_Allreduce(&mine, &result, 1, MPI_INT, sum, WORLD);
    CHECK(result == total(0));
    MPI_Op_free(&sum);
    MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    CHECK(wide == ranks);
    CHECK(MPI_Allreduce(&mine, &result, 0, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS);
    set_up(MPI_COMM_SELF);

    MPI_Comm_split(WORLD, rank == 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 0, &inter);
    MPI_Allreduce(&one, &result, 1, MPI_INT, MPI_SUM, inter);
    CHECK(result == (rank == 0 ? ranks - 1 : 1));
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);

    for (int i = 0; i < 20; i++) {
        MPI_Comm brief = copy_of_world();

        count_ranks(brief, ranks);
        MPI_Comm_free(&brief);
    }
}

static int errors_handled, class_handled;

static void handle(MPI_Comm *comm, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    errors_handled += *comm == WORLD;
    MPI_Error_class(*code, &class_handled);
}

static void handle_errors(void)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static bool was_handled_as(int code, int expected)
{
    const int handled = errors_handled;

    errors_handled = 0;
    MPI_Error_class(code, &code);
#ifdef MPICH
    /* MPICH 5 returns success once a program's handler has had the error. */
    code = code == MPI_SUCCESS ? expected : code;
#endif
    return handled == 1 && class_handled == expected && code == expected;
}

void case_errors(void)
{
    double *in = allocate(sizeof(double) * MANY), *out = allocate(sizeof(double) * MANY);
    const int negative[RANKS_MAX] = {-1, -1, -1, -1}, zeros[RANKS_MAX] = {0};
    MPI_Datatype uncommitted;

    count_ranks(WORLD, ranks);
    handle_errors();
    MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
    CHECK(was_handled_as(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, WORLD), MPI_ERR_OP));
    CHECK(was_handled_as(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_OP_NULL, WORLD), MPI_ERR_OP));
    CHECK(was_handled_as(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_DOUBLE, MPI_SUM, WORLD), MPI_ERR_BUFFER));
    CHECK(was_handled_as(MPI_Bcast(in, MANY, MPI_DOUBLE, ranks, WORLD), MPI_ERR_ROOT));
    CHECK(was_handled_as(MPI_Bcast(in, SOME, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE));
    CHECK(was_handled_as(MPI_Allgather(in, -1, MPI_INT, out, -1, MPI_INT, WORLD), MPI_ERR_COUNT));
    CHECK(was_handled_as(MPI_Allgather(in, 1, uncommitted, out, 2, MPI_INT, WORLD), MPI_ERR_TYPE));
    CHECK(was_handled_as(MPI_Scan(in, out, 1, MPI_DOUBLE, MPI_MAXLOC, WORLD), MPI_ERR_OP));
    CHECK(was_handled_as(MPI_Alltoallv(in, negative, zeros, MPI_INT, out, negative, zeros, MPI_INT, WORLD),
                         MPI_ERR_COUNT));
    if (rank == 0)
        CHECK(was_handled_as(MPI_Bcast(in, -1, MPI_DOUBLE, 0, WORLD), MPI_ERR_COUNT));
    MPI_Type_free(&uncommitted);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    count_ranks(WORLD, ranks);
    free(out);
    free(in);
}

void case_mismatch(void)
{
    int numbers[2] = {0};

    handle_errors();
    CHECK(
        was_handled_as(MPI_Allreduce(MPI_IN_PLACE, numbers, 1 + (rank == 0), MPI_INT, MPI_SUM, WORLD), MPI_ERR_OTHER));
}

/* Rank 1 cannot join the collective until rank 0, which waits in it, has taken part in a transfer. */
void case_progress(void)
{
    int *message = allocate(PLENTY * sizeof(int));
    MPI_Request request = MPI_REQUEST_NULL;

    count_ranks(WORLD, ranks);
    for (int sends = 0; sends < 2; sends++) {
        message[PLENTY - 1] = rank + 1;
        if (rank == 0 && sends)
            MPI_Issend(message, PLENTY, MPI_INT, 1, 0, WORLD, &request);
        else if (rank == 0)
            MPI_Irecv(message, PLENTY, MPI_INT, 1, 0, WORLD, &request);
        count_ranks(WORLD, ranks);
        if (rank == 1 && sends)
            MPI_Recv(message, PLENTY, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        else if (rank == 1)
            MPI_Ssend(message, PLENTY, MPI_INT, 0, 0, WORLD);
        count_ranks(WORLD, ranks);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(rank > 1 || message[PLENTY - 1] == (sends ? 1 : 2));
    }
    free(message);
}

static int refuse_copy(MPI_Comm comm, int key, void *context, void *from, void *to, int *copied)
{
    (void)comm, (void)key, (void)context, (void)from, (void)to, (void)copied;
    give_up("nobody duplicates the communicator", __FILE__, __LINE__);
}

void case_communicators(void)
{
    MPI_Comm comms[TOO_MANY], comm = copy_of_world();
    int key, order[RANKS_MAX];

    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    for (int i = 0; i < 600; i++)
        MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);

    /* This is likely to get the same handle, and has its ranks in another order. */
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    set_up(comm);
    MPI_Allgather(&rank, 1, MPI_INT, order, 1, MPI_INT, comm);
    CHECK(order[0] == ranks - 1 && order[ranks - 1] == 0);
    MPI_Comm_free(&comm);

    /* More than can be set up at once. Rank 0 frees them in an order of its own, with a new one in between. */
    for (int i = 0; i < TOO_MANY; i++)
        comms[i] = set_up(copy_of_world());
    for (int i = 0; i < TOO_MANY; i++) {
        MPI_Comm_free(&comms[rank == 0 ? TOO_MANY - 1 - i : i]);
        if (i == 5 || i == TOO_MANY - 1) {
            comm = set_up(copy_of_world());
            MPI_Reduce_scatter_block(order, &key, 1, MPI_INT, MPI_SUM, comm);
            CHECK(key == ranks * order[rank]);
            MPI_Comm_free(&comm);
        }
    }
}

static void *work(void *comm)
{
    set_up(*(MPI_Comm *)comm);
    for (int i = 0; i < 99; i++)
        count_ranks(*(MPI_Comm *)comm, ranks);
    return NULL;
}

void case_threads(void)
{
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        comms[i] = copy_of_world();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, &comms[(i + rank) % THREADS]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

static int at_finalize(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    count_ranks(WORLD, ranks);
    fputs("the callback has run\n", stdout); /* in one write, where the stream has no buffer */
    return MPI_SUCCESS;
}

/* As HDF5 and PETSc do. Rank 0 asks before its first collective, and the others after. */
void case_finalize(void)
{
    int key;

    if (rank > 0)
        count_ranks(WORLD, ranks);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    if (rank == 0)
        count_ranks(WORLD, ranks);
}

/* The attached buffer has room for one message, and the sender is the last to reach each barrier. */
void case_buffered_sends(void)
{
    int bytes = (int)(SOME * sizeof(int)) + MPI_BSEND_OVERHEAD, *numbers = allocate(SOME * sizeof *numbers);
    void *attached = allocate((size_t)bytes);

    MPI_Buffer_attach(attached, bytes);
    for (int step = 0; step < 5; step++) {
        if (rank == 0) {
            numbers[SOME - 1] = step;
            MPI_Bsend(numbers, SOME, MPI_INT, 1, 0, WORLD);
            usleep(20000);
        } else if (rank == 1) {
            MPI_Recv(numbers, SOME, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(numbers[SOME - 1] == step);
        }
        MPI_Barrier(WORLD);
    }
    MPI_Buffer_detach(&attached, &bytes);
    free(attached);
    free(numbers);
}
