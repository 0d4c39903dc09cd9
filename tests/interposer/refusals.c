/* The calls that take no device buffers, and the queries that say that the others do. After the case "cuda". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/interposer/program.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define WORLD MPI_COMM_WORLD

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_PARTITIONS 1
#define INIT(name) MPI_##name##_init
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define INIT(name) MPIX_##name##_init
#endif

enum handler { NONE, OF_COMM, OF_WINDOW, OF_FILE };

static struct {
    enum handler handler;
    int code;
} raised;

static int *device, host[4 * RANKS_MAX];

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter, cert-dcl50-cpp) */
#define HANDLER(name, handle_t, which)                 \
    static void name(handle_t *handle, int *code, ...) \
    {                                                  \
        (void)handle;                                  \
        CHECK(raised.handler == NONE);                 \
        raised.handler = which;                        \
        raised.code = *code;                           \
    }
HANDLER(note_on_comm, MPI_Comm, OF_COMM)
HANDLER(note_on_window, MPI_Win, OF_WINDOW)
HANDLER(note_on_file, MPI_File, OF_FILE)
/* NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter, cert-dcl50-cpp) */

static void check_refusal(enum handler handler, const char *name, int code)
{
    char text[MPI_MAX_ERROR_STRING], start[64];
    int length, class;

    if (code == MPI_SUCCESS || raised.handler != handler || raised.code != code)
        give_up(name, __FILE__, __LINE__);
    raised.handler = NONE;
    MPI_Error_class(code, &class);
    CHECK(class == MPI_ERR_BUFFER);
    MPI_Error_string(code, text, &length);
    snprintf(start, sizeof start, "%s was given a device buffer", name);
    CHECK(strstr(text, start) && strstr(text, ", or use a CUDA-aware MPI."));
}

#define STRING(name) #name
#define REFUSED(handler, function, ...) check_refusal(handler, STRING(function), function(__VA_ARGS__))
#define PASSES(call) CHECK((call) == MPI_SUCCESS && raised.handler == NONE)

static void try_transfers(MPI_Win win, int peer)
{
    MPI_Request request;

    REFUSED(OF_WINDOW, MPI_Put, device, 1, MPI_INT, peer, 0, 1, MPI_INT, win);
    REFUSED(OF_WINDOW, MPI_Get, device, 1, MPI_INT, peer, 0, 1, MPI_INT, win);
    REFUSED(OF_WINDOW, MPI_Accumulate, device, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, win);
    REFUSED(OF_WINDOW, MPI_Get_accumulate, device, 1, MPI_INT, host, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, win);
    REFUSED(OF_WINDOW, MPI_Fetch_and_op, host, device, MPI_INT, peer, 0, MPI_SUM, win);
    REFUSED(OF_WINDOW, MPI_Compare_and_swap, host, device, host + 1, MPI_INT, peer, 0, win);
    REFUSED(OF_WINDOW, MPI_Rput, device, 1, MPI_INT, peer, 0, 1, MPI_INT, win, &request);
    REFUSED(OF_WINDOW, MPI_Rget, device, 1, MPI_INT, peer, 0, 1, MPI_INT, win, &request);
    REFUSED(OF_WINDOW, MPI_Raccumulate, device, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, win, &request);
    REFUSED(OF_WINDOW, MPI_Rget_accumulate, host, 1, MPI_INT, device, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, win,
            &request);
    CHECK(request == MPI_REQUEST_NULL);
#if MPI_VERSION >= 4
    REFUSED(OF_WINDOW, MPI_Put_c, device, 1, MPI_INT, peer, 0, 1, MPI_INT, win);
#endif
}

/* A type that holds the address, for MPI_BOTTOM. */
static MPI_Datatype create_absolute(const int *address)
{
    MPI_Datatype type;
    MPI_Aint place;

    MPI_Get_address(address, &place);
    MPI_Type_create_hindexed_block(1, 1, &place, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void try_windows(void)
{
    const int peer = (rank + 1) % ranks;
    MPI_Datatype absolute = create_absolute(device);
    int exposed = input(rank, 0), fetched = 0;
    MPI_Errhandler handler;
    MPI_Win win;

    REFUSED(OF_COMM, MPI_Win_create, rank == 0 ? device : host, sizeof(int), 1, MPI_INFO_NULL, WORLD, &win);
    PASSES(MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &win));
    MPI_Win_create_errhandler(note_on_window, &handler);
    MPI_Win_set_errhandler(win, handler);
    REFUSED(OF_WINDOW, MPI_Win_attach, win, device, sizeof(int));
    MPI_Win_fence(0, win);
    try_transfers(win, peer);
    REFUSED(OF_WINDOW, MPI_Put, MPI_BOTTOM, 1, absolute, peer, 0, 1, MPI_INT, win);
    PASSES(MPI_Put(device, 0, MPI_INT, peer, 0, 0, MPI_INT, win));
    PASSES(MPI_Fetch_and_op(device, &fetched, MPI_INT, peer, 0, MPI_NO_OP, win));
    MPI_Win_fence(0, win);
    CHECK(fetched == input(peer, 0));
    MPI_Win_free(&win);
    MPI_Errhandler_free(&handler);
    MPI_Type_free(&absolute);
}

static void try_independent_access(MPI_File file)
{
    MPI_Request request;

    REFUSED(OF_FILE, MPI_File_read, file, device, 1, MPI_INT, MPI_STATUS_IGNORE);
    REFUSED(OF_FILE, MPI_File_write_at, file, 0, device, 1, MPI_INT, MPI_STATUS_IGNORE);
    REFUSED(OF_FILE, MPI_File_write_shared, file, device, 1, MPI_INT, MPI_STATUS_IGNORE);
    REFUSED(OF_FILE, MPI_File_iwrite, file, device, 1, MPI_INT, &request);
    REFUSED(OF_FILE, MPI_File_iread_at, file, 0, device, 1, MPI_INT, &request);
    REFUSED(OF_FILE, MPI_File_iread_shared, file, device, 1, MPI_INT, &request);
    CHECK(request == MPI_REQUEST_NULL);
#if MPI_VERSION >= 4
    REFUSED(OF_FILE, MPI_File_write_c, file, device, 1, MPI_INT, MPI_STATUS_IGNORE);
#endif
}

#define REFUSED_ON_RANK_0(function, ...) \
    (rank == 0 ? REFUSED(OF_FILE, function, __VA_ARGS__) : PASSES(function(__VA_ARGS__)))

/* A collective write may return before another rank has written this rank's part. */
static void finish_writes(MPI_File file)
{
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

/* The other ranks' data get through. */
static void try_collective_access(MPI_File file)
{
    const MPI_Offset offset = rank * (MPI_Offset)sizeof(int);
    int value = input(rank, 0), *data = rank == 0 ? device : &value;
    MPI_Request request;

    REFUSED_ON_RANK_0(MPI_File_write_ordered, file, data, 1, MPI_INT, MPI_STATUS_IGNORE);
    finish_writes(file);
    REFUSED_ON_RANK_0(MPI_File_read_all, file, data, 1, MPI_INT, MPI_STATUS_IGNORE);
    value = input(rank, 1);
    REFUSED_ON_RANK_0(MPI_File_write_at_all, file, offset, data, 1, MPI_INT, MPI_STATUS_IGNORE);
    finish_writes(file);
    value = 0;
    REFUSED_ON_RANK_0(MPI_File_iread_at_all, file, offset, data, 1, MPI_INT, &request);
    PASSES(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(rank == 0 || value == input(rank, 1));
    value = 0;
    REFUSED_ON_RANK_0(MPI_File_read_at_all_begin, file, offset, data, 1, MPI_INT);
    PASSES(MPI_File_read_at_all_end(file, data, MPI_STATUS_IGNORE));
    CHECK(rank == 0 || value == input(rank, 1));
}

static MPI_File open_scratch_file(void)
{
    const char *path = getenv("SCRATCH_FILE");
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file;

    CHECK(path);
    PASSES(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file));
    return file;
}

static void try_files(void)
{
    MPI_File file = open_scratch_file();
    MPI_Errhandler handler;

    MPI_File_create_errhandler(note_on_file, &handler);
    MPI_File_set_errhandler(file, handler);
    try_independent_access(file);
    try_collective_access(file);
    MPI_File_close(&file);
    MPI_Errhandler_free(&handler);
}

static void try_buffers(void)
{
    const int value = 0x01020304;
    MPI_Aint position = 0;

    REFUSED(OF_COMM, MPI_Buffer_attach, device, sizeof host);
    REFUSED(OF_COMM, MPI_Pack_external, "external32", device, 1, MPI_INT, host, sizeof host, &position);
    REFUSED(OF_COMM, MPI_Unpack_external, "external32", device, sizeof host, &position, host, 1, MPI_INT);
    PASSES(MPI_Pack_external("external32", &value, 1, MPI_INT, host, sizeof host, &position));
    CHECK(position == 4 && memcmp(host, "\1\2\3\4", 4) == 0);
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    REFUSED(OF_COMM, MPI_Comm_attach_buffer, WORLD, device, sizeof host);
#endif
}

#ifdef INIT
#define INIT_REFUSED(name, ...) REFUSED(OF_COMM, INIT(name), __VA_ARGS__, MPI_INFO_NULL, &request)

/* In each, one rank's buffer is enough to stop all. */
static void try_persistent(void)
{
    const int ones[RANKS_MAX] = {1, 1, 1, 1}, steps[RANKS_MAX] = {0, 4, 8, 12}, zeros[RANKS_MAX] = {0};
    int *mixed = rank == 0 ? device : host, other[LENGTH(host)] = {0};
    MPI_Datatype absolute = create_absolute(mixed), ints[RANKS_MAX] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    MPI_Datatype absolutes[RANKS_MAX] = {absolute, absolute, absolute, absolute};
    MPI_Request request;
    MPI_Comm ring;

    INIT_REFUSED(Allreduce, MPI_IN_PLACE, mixed, 1, MPI_INT, MPI_SUM, WORLD);
    INIT_REFUSED(Bcast, mixed, 1, MPI_INT, 1, WORLD);
    INIT_REFUSED(Reduce, other, mixed, 1, MPI_INT, MPI_SUM, 0, WORLD);
    INIT_REFUSED(Reduce_scatter, mixed, other, ones, MPI_INT, MPI_SUM, WORLD);
    INIT_REFUSED(Gatherv, other, 1, MPI_INT, mixed, ones, steps, MPI_INT, 0, WORLD);
    INIT_REFUSED(Scatter, other, 1, MPI_INT, mixed, 1, MPI_INT, 1, WORLD);
    INIT_REFUSED(Alltoallw, MPI_BOTTOM, ones, zeros, absolutes, other, ones, steps, ints, WORLD);
    MPI_Cart_create(WORLD, 1, &ranks, ones, false, &ring);
    INIT_REFUSED(Neighbor_allgather, mixed, 1, MPI_INT, other, 1, MPI_INT, ring);
    INIT_REFUSED(Neighbor_alltoallw, other, ones, (MPI_Aint[]){0, 4}, ints, mixed, ones, (MPI_Aint[]){0, 4}, ints,
                 ring);
    CHECK(request == MPI_REQUEST_NULL);
    MPI_Comm_free(&ring);
    MPI_Type_free(&absolute);
}

static void try_persistent_between_groups(void)
{
    MPI_Comm group, inter;
    MPI_Request request;

    MPI_Comm_split(WORLD, rank == 0, 0, &group);
    MPI_Intercomm_create(group, 0, WORLD, rank == 0, 0, &inter);
    INIT_REFUSED(Allreduce, rank == 1 ? device : host, host + 1, 1, MPI_INT, MPI_SUM, inter);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&group);
}

static void try_unused_device_buffer(void)
{
    const int value = input(rank, 0);
    MPI_Request request;

    PASSES(INIT(Reduce)(&value, rank == 0 ? host : device, 1, MPI_INT, MPI_SUM, 0, WORLD, MPI_INFO_NULL, &request));
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank != 0 || host[0] == total(0));
    MPI_Request_free(&request);
}
#endif

void case_refusals(void)
{
    const struct buffer buffer = create(LENGTH(host), 0, true);
    MPI_Errhandler handler;

    device = buffer.at;
    MPI_Comm_create_errhandler(note_on_comm, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    try_windows();
    try_files();
    try_buffers();
#ifdef INIT
    try_persistent();
    try_persistent_between_groups();
    try_unused_device_buffer();
#endif
#ifdef HAS_PARTITIONS
    MPI_Request request;

    REFUSED(OF_COMM, MPI_Psend_init, device, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    REFUSED(OF_COMM, MPI_Precv_init, device, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
#endif
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    destroy(&buffer);
}

void case_fatal_refusal(void)
{
    const struct buffer buffer = create(FEW, 0, true);

    MPI_Buffer_attach(buffer.at, (int)buffer.bytes);
    destroy(&buffer);
}

void case_queries(void)
{
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    CHECK(MPIX_Query_cuda_support() == 1);
#elif defined(MPIX_GPU_SUPPORT_CUDA)
    int answer = -1;

    CHECK(MPIX_Query_cuda_support() == 1);
    CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &answer) == MPI_SUCCESS && answer == 1);
    CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_ZE, &answer) == MPI_SUCCESS && answer == 0);
#endif
}
