/*
 * The stand-in NCCL between processes.
 *
 * A collective goes in pieces: each rank fills its slot, all meet, each reads what it needs, and all meet again.
 * A mailbox is filled by its sender while `filled` is 0, and emptied by its receiver, each with a release store.
 */
#include "tests/standin/nccl_team.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT = 512 << 10, LETTER = 128 << 10, NAP_NS = 20000000 };

struct member {
    uint32_t claims;
    uint32_t bell; /* rung when one of its mailboxes changes */
    int size, gpu;
    char host[128];
    struct shape shape;
    _Alignas(64) char slot[SLOT];
};

struct mailbox {
    uint32_t filled;
    size_t total;
    char bytes[LETTER];
};

struct board {
    uint32_t joined, arrived, round;
    _Alignas(64) char result[SLOT];
    struct member members[TEAM_MAX];
    struct mailbox mail[TEAM_MAX][TEAM_MAX]; /* from, to */
};

int team_join(struct team *team)
{
    const char *host = getenv("NCCL_HOSTID");
    int fd = shm_open(team->name, O_RDWR | O_CREAT, 0600);
    struct board *board = MAP_FAILED;

    if (fd >= 0 && ftruncate(fd, sizeof *board) == 0)
        board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd >= 0)
        close(fd);
    if (board == MAP_FAILED)
        return GC_ncclSystemError;

    struct member *self = &board->members[team->rank];

    team->board = board;
    if (__atomic_fetch_add(&self->claims, 1, __ATOMIC_RELAXED) > 0)
        crash("two processes are NCCL rank %d of one id", team->rank);
    self->size = team->size;
    self->gpu = team->gpu;
    snprintf(self->host, sizeof self->host, "%s", host ? host : "");
    if (__atomic_add_fetch(&board->joined, 1, __ATOMIC_ACQ_REL) == (uint32_t)team->size)
        shm_unlink(team->name);
    return 0;
}

int team_poll(struct team *team)
{
    const struct member *members = team->board->members;

    if (__atomic_load_n(&team->board->joined, __ATOMIC_ACQUIRE) < (uint32_t)team->size)
        return GC_ncclInProgress;
    for (int i = 0; i < team->size; i++) {
        if (members[i].size != team->size)
            return misuse(INVALID_USAGE, "NCCL ranks %d and %d differ on the number of ranks", team->rank, i);
        for (int j = 0; j < i; j++)
            if (members[i].gpu == members[j].gpu && strcmp(members[i].host, members[j].host) == 0)
                return misuse(INVALID_USAGE, "NCCL ranks %d and %d are on the same GPU", j, i);
    }
    return 0;
}

void team_leave(struct team *team)
{
    shm_unlink(team->name);
    if (team->board)
        munmap(team->board, sizeof *team->board);
    team->board = NULL;
}

static bool is_aborted(struct team *team)
{
    return __atomic_load_n(&team->aborted, __ATOMIC_RELAXED);
}

static void meet(struct team *team)
{
    struct board *board = team->board;
    uint32_t round = __atomic_load_n(&board->round, __ATOMIC_ACQUIRE);

    if (is_aborted(team))
        return;
    if (__atomic_add_fetch(&board->arrived, 1, __ATOMIC_ACQ_REL) == (uint32_t)team->size) {
        __atomic_store_n(&board->arrived, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&board->round, round + 1, __ATOMIC_RELEASE);
        word_wake(&board->round);
    }
    while (__atomic_load_n(&board->round, __ATOMIC_ACQUIRE) == round && !is_aborted(team))
        word_sleep(&board->round, round, NAP_NS);
}

static void compare_shapes(struct team *team, const struct shape *ours)
{
    const struct shape *first = &team->board->members[0].shape;

    if (is_aborted(team) || (first->kind == ours->kind && first->count == ours->count && first->type == ours->type &&
                             first->op == ours->op && first->root == ours->root))
        return;
    if (!number_from("STANDIN_NCCL_HANGS", 0))
        crash("NCCL ranks 0 and %d made different calls", team->rank);
    while (!is_aborted(team))
        sleep_ns(NAP_NS);
}

/* Each rank combines a share of the piece, starting from the next rank as a ring would. */
static void reduce_share(struct team *team, const struct shape *shape, size_t bytes)
{
    size_t size = type_size(shape->type);
    size_t start = bytes / size * (size_t)team->rank / (size_t)team->size;
    size_t end = bytes / size * (size_t)(team->rank + 1) / (size_t)team->size;
    const void *from[TEAM_MAX];

    for (int i = 0; i < team->size; i++)
        from[i] = team->board->members[(team->rank + 1 + i) % team->size].slot + start * size;
    reduce(team->board->result + start * size, from, team->size, end - start, shape->type, shape->op);
}

/* Copy out what the piece at `offset` has of this rank's result. */
static void take_result(struct team *team, const struct transfer *transfer, size_t offset, size_t bytes)
{
    size_t block = transfer->shape.count * type_size(transfer->shape.type);
    size_t ours = transfer->shape.kind == REDUCE_SCATTER ? block * (size_t)team->rank : 0;
    size_t start = offset > ours ? offset : ours;
    size_t end = offset + bytes < ours + block ? offset + bytes : ours + block;

    if (transfer->recv && start < end)
        memcpy(transfer->recv + (start - ours), team->board->result + (start - offset), end - start);
}

void team_collective(struct team *team, const struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    struct member *members = team->board->members;
    size_t block = shape->count * type_size(shape->type);
    size_t total = shape->kind == REDUCE_SCATTER ? block * (size_t)team->size : block;

    for (size_t offset = 0; offset < total && !is_aborted(team); offset += SLOT) {
        size_t bytes = total - offset < SLOT ? total - offset : SLOT;

        members[team->rank].shape = *shape;
        if (transfer->send)
            memcpy(members[team->rank].slot, transfer->send + offset, bytes);
        meet(team);
        compare_shapes(team, shape);
        if (shape->kind == BROADCAST)
            memcpy(transfer->recv + offset, members[shape->root].slot, bytes);
        for (int i = 0; shape->kind == ALL_GATHER && i < team->size; i++)
            memcpy(transfer->recv + block * (size_t)i + offset, members[i].slot, bytes);
        if (shape->kind <= REDUCE)
            reduce_share(team, shape, bytes);
        meet(team);
        if (shape->kind <= REDUCE)
            take_result(team, transfer, offset, bytes);
    }
}

/* Move one letter of a send or a receive, if its mailbox allows. */
static size_t advance(struct team *team, const struct transfer *transfer, size_t done, size_t total)
{
    int peer = transfer->shape.root;
    bool sends = transfer->shape.kind == SEND;
    struct mailbox *box = sends ? &team->board->mail[team->rank][peer] : &team->board->mail[peer][team->rank];
    size_t bytes = total - done < LETTER ? total - done : LETTER;

    if (__atomic_load_n(&box->filled, __ATOMIC_ACQUIRE) == sends)
        return 0;
    if (sends) {
        box->total = total;
        memcpy(box->bytes, transfer->send + done, bytes);
    } else if (box->total == total) {
        memcpy(transfer->recv + done, box->bytes, bytes);
    } else {
        crash("NCCL rank %d sends %zu bytes, and rank %d receives %zu", peer, box->total, team->rank, total);
    }
    __atomic_store_n(&box->filled, sends, __ATOMIC_RELEASE);
    __atomic_add_fetch(&team->board->members[peer].bell, 1, __ATOMIC_RELEASE);
    word_wake(&team->board->members[peer].bell);
    return bytes;
}

void team_exchange(struct team *team, const struct transfer *transfers, int count)
{
    uint32_t *bell = &team->board->members[team->rank].bell;
    size_t *done = zeroed((size_t)count * sizeof *done);

    for (bool unfinished = true; unfinished && !is_aborted(team);) {
        uint32_t rung = __atomic_load_n(bell, __ATOMIC_ACQUIRE);
        bool taken[2][TEAM_MAX] = {0}; /* by an earlier transfer, which goes first */
        size_t moved = 0;

        unfinished = false;
        for (int i = 0; i < count; i++) {
            const struct shape *shape = &transfers[i].shape;
            size_t total = shape->count * type_size(shape->type);
            bool *lane = &taken[shape->kind == SEND][shape->root];

            if (done[i] == total || *lane)
                continue;

            size_t bytes = advance(team, &transfers[i], done[i], total);

            done[i] += bytes;
            moved += bytes;
            *lane = unfinished = true;
        }
        if (unfinished && moved == 0)
            word_sleep(bell, rung, NAP_NS);
    }
    free(done);
}
