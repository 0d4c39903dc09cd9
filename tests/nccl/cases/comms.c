/* The ways to make a communicator. */
#include <string.h>

#include "tests/nccl/cases.h"

static void use_and_destroy(struct comm *comm)
{
    comm_check(comm);
    exercise(comm);
    comm_destroy(comm);
}

static void finalize(struct comm *comm)
{
    int result = ncclSuccess;

    begin_for_all(comm);
    EACH_RANK (member, comm)
        if (result == ncclSuccess || result == ncclInProgress)
            result = ncclCommFinalize(member->handle);
    NCCL(end_for_all(comm, result));
}

void comms_plain(void)
{
    struct comm comm = comm_open();

    CHECK(strcmp(ncclGetErrorString(ncclSuccess), "no error") == 0);
    CHECK(ncclGetLastError(NULL) != NULL);
    comm_check(&comm);
    exercise(&comm);
    run_call(&comm, (struct spec){BCAST, 100, ncclInt32, .root = 1});
    finalize(&comm);
    comm_destroy(&comm);
    NCCL(ncclCommDestroy(NULL));
    NCCL(ncclCommAbort(NULL));
}

/* After a non-blocking split, the handle may come later than the parent's success. */
static ncclComm_t handle_in(ncclComm_t *place, bool waits)
{
    while (waits && !__atomic_load_n(place, __ATOMIC_ACQUIRE))
        sleep_ms(1);
    return *place;
}

/* A rank whose colour is NCCL_SPLIT_NOCOLOR is left out of the result. Higher ranks come first. */
static struct comm split(struct comm *parent, const int *colors, ncclConfig_t *config)
{
    struct comm child = {.nonblocking = parent->nonblocking};
    ncclComm_t handles[RANKS_MAX];
    int result = ncclSuccess;

    memset(handles, 0xff, sizeof handles);
    begin_for_all(parent);
    EACH_RANK (member, parent)
        if (result == ncclSuccess || result == ncclInProgress)
            result = ncclCommSplit(member->handle, colors[member->rank], -member->rank,
                                   &handles[member - parent->members], config);
    NCCL(end_for_all(parent, result));
    EACH_RANK (member, parent) {
        struct member own = {.color = colors[member->rank], .gpu = member->gpu};

        own.handle =
            handle_in(&handles[member - parent->members], child.nonblocking && own.color != NCCL_SPLIT_NOCOLOR);

        for (int rank = 0; rank < member->size; rank++) {
            own.size += colors[rank] == own.color;
            own.rank += colors[rank] == own.color && rank > member->rank;
        }
        CHECK((own.handle == NULL) == (own.color == NCCL_SPLIT_NOCOLOR));
        own.color ^= member->color;
        if (own.handle)
            child.members[child.count++] = own;
    }
    NCCL(comm_settle(&child, ncclSuccess));
    return child;
}

static const int one_color[RANKS_MAX] = {0};

/* The mock prints the CTAs that it is asked for. A split inherits them, unless it has a config. */
void comms_config(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.minCTAs = 2;
    config.maxCTAs = 5;
    config.commName = "tuned";

    struct comm comm = comm_open_with(options.ranks, &config);
    struct comm heir = split(&comm, one_color, NULL);

    config.maxCTAs = 3;

    struct comm other = split(&comm, one_color, &config);

    use_and_destroy(&comm);
    use_and_destroy(&heir);
    use_and_destroy(&other);
}

void comms_scalable(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    struct comm comm = comm_of_first(options.ranks);
    ncclUniqueId ids[2];

    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = shared_id();
    begin_for_all(&comm);
    EACH_RANK (member, &comm) {
        gpu_use(member->gpu);
        NCCL(ncclCommInitRankScalable(&member->handle, member->size, member->rank, COUNT_OF(ids), ids, &config));
    }
    NCCL(end_for_all(&comm, ncclSuccess));
    use_and_destroy(&comm);
}

/* PyTorch's colours are hashes of 31 bits. */
void comms_split(void)
{
    enum { NONE = NCCL_SPLIT_NOCOLOR, A = INT_MAX, B = INT_MAX - 65536 };
    static const int halves[RANKS_MAX] = {A, B, A, B, A, B, A, B};
    static const int some[RANKS_MAX] = {NONE, 7, 7, 7, NONE, 0, 0, 7};
    static const int nobody[RANKS_MAX] = {NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE};
    struct comm parent = comm_open();
    struct comm half = split(&parent, halves, NULL);
    struct comm part = split(&parent, some, NULL);
    struct comm grandchild = split(&half, one_color, NULL);

    CHECK(split(&parent, nobody, NULL).count == 0);
    use_and_destroy(&part);
    use_and_destroy(&parent);
    use_and_destroy(&half);
    use_and_destroy(&grandchild);
}

/* The excluded rank makes no call. It is the first, so all the others get new numbers. */
static void shrink(int flags)
{
    struct comm parent = comm_open(), child = {0};

    exercise(&parent);
    barrier();
    NCCL(ncclGroupStart());
    EACH_RANK (member, &parent) {
        struct member *own = &child.members[child.count];

        if (member->rank == 0)
            continue;
        *own = (struct member){.rank = member->rank - 1, .size = member->size - 1, .gpu = member->gpu};
        NCCL(ncclCommShrink(member->handle, (int[]){0}, 1, &own->handle, NULL, flags));
        child.count++;
    }
    NCCL(ncclGroupEnd());
    if (flags == NCCL_SHRINK_ABORT)
        comm_abort(&parent);
    else
        use_and_destroy(&parent);
    use_and_destroy(&child);
}

void comms_shrink(void)
{
    shrink(NCCL_SHRINK_DEFAULT);
    shrink(NCCL_SHRINK_ABORT);
}

void comms_nonblocking(void)
{
    static const struct spec specs[] = {{ALL_GATHER, 100, ncclInt8, .root = 0}, {SHIFT, 100, ncclInt8, .root = 1}};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.blocking = 0;

    struct comm comm = comm_open_with(options.ranks, &config);
    struct comm child = split(&comm, one_color, NULL);

    comm_check(&comm);
    exercise(&comm);
    run_calls(&comm, specs, COUNT_OF(specs), true);
    finalize(&comm);
    comm_destroy(&comm);
    use_and_destroy(&child);
}
