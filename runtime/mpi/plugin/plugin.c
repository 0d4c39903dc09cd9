/* The table of runtime/mpi/api.h, for the MPI whose header this is compiled with. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/mpi/api.h"

/* NOLINTBEGIN(performance-no-int-to-ptr, clang-analyzer-optin.mpi.MPI-Checker): the caller tests the requests */

static gc_mpi_comm wrap_comm(MPI_Comm comm)
{
    return comm == MPI_COMM_NULL ? 0 : (gc_mpi_comm)comm;
}

/* Passes `error` on. */
static int wrap_request(int error, const MPI_Request *made, gc_mpi_request *request)
{
    *request = *made == MPI_REQUEST_NULL ? 0 : (gc_mpi_request)*made;
    return error;
}

static enum gc_mpi_state state(void)
{
    int started = 0, ended = 0;

    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    return ended ? GC_MPI_ENDED : started ? GC_MPI_RUNNING : GC_MPI_NOT_STARTED;
}

static int init(void)
{
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
}

static void finalize(void)
{
    MPI_Finalize();
}

static void abort_job(void)
{
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int on_finalize(MPI_Comm self, int key, void *value, void *run)
{
    (void)self, (void)key, (void)value;
    ((void (*)(void))run)();
    return MPI_SUCCESS;
}

static void at_finalize(void (*run)(void))
{
    int key;

    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, (void *)run);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

static enum gc_mpi_thread_level thread_level(void)
{
    int level = MPI_THREAD_SINGLE;

    PMPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE     ? GC_MPI_MULTIPLE
           : level == MPI_THREAD_SERIALIZED ? GC_MPI_SERIALIZED
           : level == MPI_THREAD_FUNNELED   ? GC_MPI_FUNNELED
                                            : GC_MPI_SINGLE;
}

static bool is_thread_main(void)
{
    int is_main = 0;

    PMPI_Is_thread_main(&is_main);
    return is_main;
}

static void error_string(int error, char text[static GC_MPI_TEXT_MAX])
{
    char whole[MPI_MAX_ERROR_STRING] = "";

    PMPI_Error_string(error, whole, &(int){0});
    snprintf(text, GC_MPI_TEXT_MAX, "%.*s", GC_MPI_TEXT_MAX - 1, whole);
}

static int greatest_tag(void)
{
    int *tag = NULL;

    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&tag, &(int){0});
    return *tag;
}

/*
 * A probe that finds nothing moves every message, though not in MPICH 5 if it is on MPI_COMM_SELF. This tag is one that
 * a program is unlikely to send itself.
 */
static void progress(void)
{
    int rank = 0;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Iprobe(rank, 32749, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static gc_mpi_comm world(void)
{
    return wrap_comm(MPI_COMM_WORLD);
}

/* The cast drops the half of the register that an int leaves undefined. */
static gc_mpi_comm comm_from_argument(uintptr_t argument)
{
    return wrap_comm((MPI_Comm)argument);
}

static void comm_store(gc_mpi_comm comm, void *variable)
{
    *(MPI_Comm *)variable = comm ? (MPI_Comm)comm : MPI_COMM_NULL;
}

/* Open MPI gives 0 for a handle that it does not know. */
static gc_mpi_comm comm_from_fortran(int handle)
{
    return wrap_comm(PMPI_Comm_f2c(handle));
}

static int comm_to_fortran(gc_mpi_comm comm)
{
    return PMPI_Comm_c2f((MPI_Comm)comm);
}

static void to_world(gc_mpi_comm comm, int *ranks, int count)
{
    MPI_Group group, whole;

    PMPI_Comm_group((MPI_Comm)comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &whole);
    for (int i = 0, rank; i < count; i++)
        if (PMPI_Group_translate_ranks(group, 1, &ranks[i], whole, &rank) == MPI_SUCCESS && rank != MPI_UNDEFINED)
            ranks[i] = rank;
    PMPI_Group_free(&whole);
    PMPI_Group_free(&group);
}

static int comm_info(gc_mpi_comm comm, struct gc_mpi_comm_info *info)
{
    char name[MPI_MAX_OBJECT_NAME] = "";
    int is_inter = 0;
    const int error = PMPI_Comm_test_inter((MPI_Comm)comm, &is_inter);

    if (error)
        return error;
    info->is_inter = is_inter;
    PMPI_Comm_rank((MPI_Comm)comm, &info->rank);
    PMPI_Comm_size((MPI_Comm)comm, &info->size);
    PMPI_Comm_get_name((MPI_Comm)comm, name, &(int){0});
    snprintf(info->name, sizeof info->name, "%s", name);
    return MPI_SUCCESS;
}

static int keep_comm(int error, const MPI_Comm *made, bool returns, gc_mpi_comm *comm)
{
    if (!error)
        PMPI_Comm_set_errhandler(*made, returns ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
    *comm = error ? 0 : wrap_comm(*made);
    return error;
}

static int comm_dup(gc_mpi_comm comm, bool returns, gc_mpi_comm *copy)
{
    MPI_Comm made = MPI_COMM_NULL;

    return keep_comm(PMPI_Comm_dup((MPI_Comm)comm, &made), &made, returns, copy);
}

static int comm_subset(gc_mpi_comm comm, const int *ranks, int size, bool returns, gc_mpi_comm *part)
{
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Group all, some;
    int error;

    PMPI_Comm_group((MPI_Comm)comm, &all);
    PMPI_Group_incl(all, size, ranks, &some);
    /* Open MPI sends with this tag on `comm` itself, where the bootstrap has the lowest ones. */
    error = PMPI_Comm_create_group((MPI_Comm)comm, some, 1000, &made);
    PMPI_Group_free(&some);
    PMPI_Group_free(&all);
    return keep_comm(error, &made, returns, part);
}

static void comm_free(gc_mpi_comm comm)
{
    if (comm)
        PMPI_Comm_free(&(MPI_Comm){(MPI_Comm)comm});
}

static int peer_of(int rank)
{
    return rank == GC_MPI_NO_PEER ? MPI_PROC_NULL : rank;
}

static int isend(const void *buffer, int bytes, int to, int tag, gc_mpi_comm comm, gc_mpi_request *request)
{
    MPI_Request made = MPI_REQUEST_NULL;

    return wrap_request(PMPI_Isend(buffer, bytes, MPI_BYTE, peer_of(to), tag, (MPI_Comm)comm, &made), &made, request);
}

static int irecv(void *buffer, int bytes, int from, int tag, gc_mpi_comm comm, gc_mpi_request *request)
{
    MPI_Request made = MPI_REQUEST_NULL;

    return wrap_request(PMPI_Irecv(buffer, bytes, MPI_BYTE, peer_of(from), tag, (MPI_Comm)comm, &made), &made, request);
}

static int recv_init(void *buffer, int bytes, int from, int tag, gc_mpi_comm comm, gc_mpi_request *request)
{
    MPI_Request made = MPI_REQUEST_NULL;

    return wrap_request(PMPI_Recv_init(buffer, bytes, MPI_BYTE, peer_of(from), tag, (MPI_Comm)comm, &made), &made,
                        request);
}

static int start(gc_mpi_request request)
{
    return PMPI_Start(&(MPI_Request){(MPI_Request)request});
}

static int iprobe(int from, gc_mpi_comm comm, struct gc_mpi_envelope *envelope)
{
    MPI_Status status;
    int found = 0;
    const int error = PMPI_Iprobe(from, MPI_ANY_TAG, (MPI_Comm)comm, &found, &status);

    envelope->found = !error && found;
    if (envelope->found) {
        envelope->tag = status.MPI_TAG;
        PMPI_Get_count(&status, MPI_BYTE, &envelope->bytes);
    }
    return error;
}

static int test(gc_mpi_request *request, bool *done)
{
    MPI_Request own = (MPI_Request)*request;
    int flag = 1;
    const int error = *request ? wrap_request(PMPI_Test(&own, &flag, MPI_STATUS_IGNORE), &own, request) : MPI_SUCCESS;

    *done = flag;
    return error;
}

static void request_free(gc_mpi_request *request, bool cancels)
{
    MPI_Request own = (MPI_Request)*request;

    if (*request && cancels)
        PMPI_Cancel(&own);
    if (*request)
        PMPI_Request_free(&own);
    *request = 0;
}

#define X(name) MPI_##name,

static gc_mpi_type type(enum gc_mpi_type_name name)
{
    return (gc_mpi_type)(MPI_Datatype[]){GC_MPI_TYPES(X)}[name];
}

static gc_mpi_op op(enum gc_mpi_op_name name)
{
    return (gc_mpi_op)(MPI_Op[]){GC_MPI_OPS(X)}[name];
}

#undef X

static gc_mpi_type type_of_bytes(int bytes)
{
    MPI_Datatype made;

    PMPI_Type_contiguous(bytes, MPI_BYTE, &made);
    PMPI_Type_commit(&made);
    return (gc_mpi_type)made;
}

static void type_free(gc_mpi_type type)
{
    PMPI_Type_free(&(MPI_Datatype){(MPI_Datatype)type});
}

static gc_mpi_op op_create(gc_mpi_user_function *function)
{
    MPI_Op made;

    PMPI_Op_create((MPI_User_function *)function, true, &made);
    return (gc_mpi_op)made;
}

static void op_free(gc_mpi_op op)
{
    PMPI_Op_free(&(MPI_Op){(MPI_Op)op});
}

static int run_collective(const struct gc_mpi_collective *call, MPI_Comm comm, MPI_Request *request)
{
#define EITHER(blocking, nonblocking, ...) \
    (request ? PMPI_##nonblocking(__VA_ARGS__, comm, request) : PMPI_##blocking(__VA_ARGS__, comm))
    const void *send = call->in_place ? MPI_IN_PLACE : call->send;
    const int count = call->count, root = call->root;
    MPI_Datatype type = (MPI_Datatype)call->type;
    MPI_Op op = (MPI_Op)call->op;
    void *recv = call->recv;

    switch (call->kind) {
    case GC_MPI_ALLREDUCE:
        return EITHER(Allreduce, Iallreduce, send, recv, count, type, op);
    case GC_MPI_REDUCE:
        return EITHER(Reduce, Ireduce, send, recv, count, type, op, root);
    case GC_MPI_REDUCE_SCATTER:
        return EITHER(Reduce_scatter_block, Ireduce_scatter_block, send, recv, count, type, op);
    case GC_MPI_SCAN:
        return EITHER(Scan, Iscan, send, recv, count, type, op);
    case GC_MPI_EXSCAN:
        return EITHER(Exscan, Iexscan, send, recv, count, type, op);
    case GC_MPI_ALLGATHER:
        return EITHER(Allgather, Iallgather, send, count, MPI_BYTE, recv, count, MPI_BYTE);
    case GC_MPI_GATHER:
        return EITHER(Gather, Igather, send, count, MPI_BYTE, recv, count, MPI_BYTE, root);
    case GC_MPI_SCATTER:
        return EITHER(Scatter, Iscatter, call->send, count, MPI_BYTE, call->in_place ? MPI_IN_PLACE : recv, count,
                      MPI_BYTE, root);
    case GC_MPI_ALLTOALL:
        return EITHER(Alltoall, Ialltoall, send, count, MPI_BYTE, recv, count, MPI_BYTE);
    default:
        return EITHER(Bcast, Ibcast, recv, count, MPI_BYTE, root);
    }
#undef EITHER
}

static int collective(const struct gc_mpi_collective *call, gc_mpi_comm comm, gc_mpi_request *request)
{
    MPI_Request made = MPI_REQUEST_NULL;

    return request ? wrap_request(run_collective(call, (MPI_Comm)comm, &made), &made, request)
                   : run_collective(call, (MPI_Comm)comm, NULL);
}

static void begin_arrival(struct gc_mpi_arrival *arrival, gc_mpi_comm comm)
{
    gc_mpi_request *next = arrival->requests;
    MPI_Request made;

    for (int i = 0; i < 2; i++) {
        wrap_request(PMPI_Igatherv(&arrival->here, 1, MPI_CHAR, arrival->present, arrival->counts, arrival->offsets,
                                   MPI_CHAR, arrival->witnesses[i], (MPI_Comm)comm, &made),
                     &made, next++);
        /* A broadcast might have to pass through a rank that is absent. */
        wrap_request(PMPI_Iscatterv(arrival->greetings, arrival->counts, arrival->offsets, MPI_CHAR,
                                    (char *)&arrival->witnessed[i], 1, MPI_CHAR, arrival->witnesses[i], (MPI_Comm)comm,
                                    &made),
                     &made, next++);
    }
    wrap_request(PMPI_Ibarrier((MPI_Comm)comm, &made), &made, next);
}

/* NOLINTEND(performance-no-int-to-ptr, clang-analyzer-optin.mpi.MPI-Checker) */

__attribute__((visibility("default"))) const struct gc_mpi_api GC_MPI_PLUGIN_TABLE = {
    .state = state,
    .init = init,
    .finalize = finalize,
    .abort = abort_job,
    .at_finalize = at_finalize,
    .thread_level = thread_level,
    .is_thread_main = is_thread_main,
    .error_string = error_string,
    .greatest_tag = greatest_tag,
    .progress = progress,
    .world = world,
    .comm_from_argument = comm_from_argument,
    .comm_store = comm_store,
    .comm_from_fortran = comm_from_fortran,
    .comm_to_fortran = comm_to_fortran,
    .comm_info = comm_info,
    .to_world = to_world,
    .comm_dup = comm_dup,
    .comm_subset = comm_subset,
    .comm_free = comm_free,
    .isend = isend,
    .irecv = irecv,
    .recv_init = recv_init,
    .start = start,
    .iprobe = iprobe,
    .test = test,
    .request_free = request_free,
    .type = type,
    .type_of_bytes = type_of_bytes,
    .type_free = type_free,
    .op = op,
    .op_create = op_create,
    .op_free = op_free,
    .collective = collective,
    .begin_arrival = begin_arrival,
};
