#include "bindings/mpi/creation.h"

#include <pthread.h>
#include <stdlib.h>

#include "bindings/mpi/comm.h"
#include "bindings/mpi/refusals/refusal.h"
#include "bindings/mpi/request.h"
#include "bindings/mpi/watch.h"
#include "bindings/mpi/wrap.h"

static _Thread_local bool is_setting_up;

#ifdef OPEN_MPI
static struct {
    pthread_mutex_t lock;
    pthread_cond_t set_up_ended;
    int ours, programs; /* that are in progress */
} creations = {.lock = PTHREAD_MUTEX_INITIALIZER, .set_up_ended = PTHREAD_COND_INITIALIZER};

bool gm_creation_begin(MPI_Comm comm)
{
    int allowed;

    pthread_mutex_lock(&creations.lock);
    allowed = creations.programs == 0;
    is_setting_up = allowed;
    creations.ours += allowed;
    pthread_mutex_unlock(&creations.lock);
    if (PMPI_Allreduce(MPI_IN_PLACE, &allowed, 1, MPI_INT, MPI_LAND, comm) == MPI_SUCCESS && allowed)
        return true;
    if (is_setting_up)
        gm_creation_end();
    return false;
}

void gm_creation_end(void)
{
    is_setting_up = false;
    pthread_mutex_lock(&creations.lock);
    creations.ours--;
    pthread_cond_broadcast(&creations.set_up_ended);
    pthread_mutex_unlock(&creations.lock);
}

static void enter(void)
{
    if (is_setting_up)
        return;
    pthread_mutex_lock(&creations.lock);
    while (creations.ours > 0)
        pthread_cond_wait(&creations.set_up_ended, &creations.lock);
    creations.programs++;
    pthread_mutex_unlock(&creations.lock);
}

static int leave(int code)
{
    if (is_setting_up)
        return code;
    pthread_mutex_lock(&creations.lock);
    creations.programs--;
    pthread_mutex_unlock(&creations.lock);
    return code;
}

static void end_idup(struct gm_request *request)
{
    leave(MPI_SUCCESS);
    free(request);
}

/* With no memory to follow it, the operation counts as pending for good, which costs only speed. */
static int follow(int code, const MPI_Request *handle)
{
    static const struct gm_request_ops ops = {.destroy = end_idup};
    struct gm_request *request = malloc(sizeof *request);

    if (!request)
        return code;
    *request = (struct gm_request){&ops, .comm = MPI_COMM_NULL};
    return gm_request_track(request, code, handle);
}

#else
/* In MPICH, a communicator holds up no other until all its ranks have begun to make it. */
bool gm_creation_begin(MPI_Comm comm)
{
    (void)comm;
    is_setting_up = true;
    return true;
}

void gm_creation_end(void)
{
    is_setting_up = false;
}

static void enter(void)
{
}

static int leave(int code)
{
    return code;
}

static int follow(int code, const MPI_Request *handle)
{
    (void)handle;
    return code;
}
#endif

/* Ours are no calls of the program's, and are never watched. */
static int begin_making(struct gm_making *making)
{
    const int code = is_setting_up ? MPI_SUCCESS : gm_making_begin(making);

    enter();
    return code;
}

static int end_making(struct gm_making *making, int code, const MPI_Comm *made)
{
    return is_setting_up ? code : gm_making_end(making, code, made);
}

/* How it stands to the communicator that it is made from: the rest of its struct gm_making. */
#define COPY .is_copy = true
#define PART .is_copy = false
#define JOINED(with_tag) .joins_groups = true, .tag = (uint64_t)(with_tag)
#define AMONG_MEMBERS(number) .is_among_members = true, .tag = (uint64_t)(number)

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` has its own */
#define CONSTRUCTOR_FROM(parent, name, kinship, parameters, arguments)                                \
    GM_WRAP(name, parameters, arguments)                                                              \
    {                                                                                                 \
        struct gm_making making = {"MPI_" #name, GM_SITE(), parent, LIST kinship};                    \
        const int code = begin_making(&making);                                                       \
                                                                                                      \
        return end_making(&making, leave(code == MPI_SUCCESS ? GM_MPI(name) arguments : code), made); \
    }

#define CONSTRUCTOR(name, kinship, ...) CONSTRUCTOR_FROM(comm, name, (kinship), __VA_ARGS__)

#define NONBLOCKING(name, parameters, arguments)                                                 \
    GM_WRAP(name, parameters, arguments)                                                         \
    {                                                                                            \
        struct gm_making making = {"MPI_" #name, GM_SITE(), comm, COPY, .is_nonblocking = true}; \
                                                                                                 \
        begin_making(&making);                                                                   \
        return end_making(&making, follow(GM_MPI(name) arguments, request), made);               \
    }

#define BLOCKING(name, parameters, arguments) \
    GM_WRAP(name, parameters, arguments)      \
    {                                         \
        enter();                              \
        return leave(GM_MPI(name) arguments); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each release has its own names */
/* clang-format off */
NONBLOCKING(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request))
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
NONBLOCKING(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
            (comm, info, made, request))
CONSTRUCTOR_FROM(MPI_COMM_NULL, Comm_create_from_group, (AMONG_MEMBERS(gm_hash_text(tag, SIZE_MAX))),
                 (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
                 (group, tag, info, handler, made))
#endif

CONSTRUCTOR(Comm_dup, COPY, (MPI_Comm comm, MPI_Comm *made), (comm, made))
CONSTRUCTOR(Comm_dup_with_info, COPY, (MPI_Comm comm, MPI_Info info, MPI_Comm *made), (comm, info, made))
CONSTRUCTOR(Comm_split, PART, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
CONSTRUCTOR(Comm_split_type, PART, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
            (comm, type, key, info, made))
CONSTRUCTOR(Comm_create, PART, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
CONSTRUCTOR(Comm_create_group, AMONG_MEMBERS(tag), (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made))
CONSTRUCTOR(Cart_create, PART, (MPI_Comm comm, int n, const int *sizes, const int *periods, int reorder, MPI_Comm *made),
            (comm, n, sizes, periods, reorder, made))
CONSTRUCTOR(Cart_sub, PART, (MPI_Comm comm, const int *kept, MPI_Comm *made), (comm, kept, made))
CONSTRUCTOR(Graph_create, PART, (MPI_Comm comm, int n, const int *index, const int *edges, int reorder, MPI_Comm *made),
            (comm, n, index, edges, reorder, made))
CONSTRUCTOR(Dist_graph_create, PART, (MPI_Comm comm, int n, const int *from, const int *degrees, const int *to,
                                      const int *weights, MPI_Info info, int reorder, MPI_Comm *made),
            (comm, n, from, degrees, to, weights, info, reorder, made))
CONSTRUCTOR(Dist_graph_create_adjacent, PART, (MPI_Comm comm, int ins, const int *from, const int *in_weights, int outs,
                                               const int *to, const int *out_weights, MPI_Info info, int reorder,
                                               MPI_Comm *made),
            (comm, ins, from, in_weights, outs, to, out_weights, info, reorder, made))
CONSTRUCTOR(Intercomm_create, JOINED(tag), (MPI_Comm comm, int leader, MPI_Comm bridge, int remote, int tag, MPI_Comm *made),
            (comm, leader, bridge, remote, tag, made))
CONSTRUCTOR(Intercomm_merge, PART, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))

#ifdef OPEN_MPI
/* A window or a file has a communicator inside it. */
BLOCKING(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *made), (info, comm, made))
BLOCKING(Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *made),
         (size, unit, info, comm, base, made))
BLOCKING(Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *made),
         (size, unit, info, comm, base, made))
BLOCKING(File_open, (MPI_Comm comm, const char *path, int mode, MPI_Info info, MPI_File *made),
         (comm, path, mode, info, made))
/* clang-format on */

GM_WRAP(Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *made),
        (base, size, unit, info, comm, made))
{
    const int code = gm_check_window(comm, base, size);

    if (code != MPI_SUCCESS)
        return code;
    enter();
    return leave(GM_MPI(Win_create)(base, size, unit, info, comm, made));
}
#endif

GM_WRAP(Comm_set_name, (MPI_Comm comm, const char *name), (comm, name))
{
    const int code = GM_MPI(Comm_set_name)(comm, name);

    if (code == MPI_SUCCESS)
        gm_comm_rename(comm, name);
    return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
