/* Beside the program's own MPI messages. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { LETTER_BYTES = 1 << 20, TAG = 7 };
enum way { PLAINLY, BY_WAIT, BY_SYNC, BY_COPY, WAYS };

static void wait_in_library(struct batch *batch, enum way way)
{
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_request_t request = NULL;
    int first;

    batch_start(batch, 0, stream, way == BY_WAIT || (way == BY_SYNC && batch->space == HOST) ? &request : NULL);
    if (way == BY_COPY)
        OK(gpucoll_copy(world.comm, &first, batch_buffer(batch, 0, RECV), sizeof first, stream));
    if (way != BY_WAIT)
        OK(gpucoll_sync(world.comm, stream));
    OK(gpucoll_wait(&request));
}

/* Rank 1 cannot come to the collective until rank 0, which already waits in it, has taken a large message. */
void mpi_keeps_moving(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    char *letter = allocate(LETTER_BYTES);

    batch_add(&batch, call_of(&world, GPUCOLL_ALLREDUCE, GPUCOLL_INT32, 4 * KIB));
    batch_run(&batch);
    for (int way = 0; way < WAYS; way++) {
        MPI_Request request = MPI_REQUEST_NULL;

        /* There the driver itself waits for the other ranks, and nothing can call MPI meanwhile. */
        if (space == DEVICE && variable_is("CUDA_LAUNCH_BLOCKING", "1")) {
            skip("a launch may wait for the other ranks");
            break;
        }
        memset(letter, world.rank == 1 ? way + 1 : 0, LETTER_BYTES);
        batch_load(&batch);
        MPI_Barrier(world.mpi);
        if (world.rank == 0)
            MPI_Irecv(letter, LETTER_BYTES, MPI_BYTE, 1, TAG, MPI_COMM_WORLD, &request);
        if (world.rank == 1) {
            sleep_ms(5);
            MPI_Ssend(letter, LETTER_BYTES, MPI_BYTE, 0, TAG, MPI_COMM_WORLD);
        }
        wait_in_library(&batch, way);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(world.rank > 0 || letter[LETTER_BYTES - 1] == way + 1);
        batch_check(&batch);
    }
    batch_close(&batch);
    free(letter);
}

/* A receive from anyone, and a message that nobody has asked for yet, last through a communicator's whole life. */
void mpi_keeps_apart(enum space space)
{
    const int next = (world.rank + 1) % world.size, previous = (world.rank + world.size - 1) % world.size;
    MPI_Request receive, send;
    gpucoll_comm_t comm;
    int early = -1, late = -1, done;

    MPI_Irecv(&late, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
    MPI_Isend(&world.rank, 1, MPI_INT, next, 0, world.mpi, &send);
    OK(gpucoll_comm_from_mpi(MPI_COMM_WORLD, NULL, &comm));
    run_each(&world, space, 100 * KIB);
    OK(gpucoll_barrier(comm, GPUCOLL_HOST, NULL));
    OK(gpucoll_comm_destroy(comm));
    MPI_Test(&receive, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(world.mpi);
    MPI_Send(&world.rank, 1, MPI_INT, next, TAG, MPI_COMM_WORLD);
    MPI_Recv(&early, 1, MPI_INT, previous, MPI_ANY_TAG, world.mpi, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK(early == previous && late == previous);
}

/* Rank 0 waits in MPI for a word that rank 1 sends once its requests have ended. The others make blocking calls. */
void mpi_advances_requests(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_request_t requests[BATCH_MAX] = {0};

    if (!advances_in_mpi(&world, space)) {
        skip("this MPI has no way into its progress loop");
        return;
    }
    OK(gpucoll_comm_prepare(world.comm));
    batch_add_all(&batch, 16);
    batch_add_all(&batch, 700 * KIB);
    batch_load(&batch);
    batch_start_all(&batch, stream_of(space), world.rank < 2 ? requests : NULL);
    if (world.rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG, world.mpi, MPI_STATUS_IGNORE);
    for (int i = 0; i < batch.count; i++)
        OK(gpucoll_wait(&requests[i]));
    OK(gpucoll_sync(world.comm, stream_of(space)));
    if (world.rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, TAG, world.mpi);
    batch_check(&batch);
    batch_close(&batch);
}
