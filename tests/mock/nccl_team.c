/*
 * The mock NCCL between processes.
 *
 * The first rank in the process that made the id makes the segment, as a file with no name in any folder. The others
 * find it in /proc.
 *
 * A collective goes in pieces: each rank fills its slot, all pass a barrier, each reads what it needs, and all pass
 * another. A mailbox is filled by its sender while `filled` is 0, and emptied by its receiver, each with a release
 * store.
 */
#include "tests/mock/nccl_team.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLOT = 512 << 10, CHUNK = 128 << 10, NAP_NS = 20000000 };

struct member {
    uint32_t claims;
    uint32_t doorbell; /* rung when one of its mailboxes changes */
    int size, gpu;
    char host[128];
    struct shape shape;
    uint64_t places[2];
    uint32_t windows;
    uint64_t window_bytes[2]; /* of the last two */
    uint32_t ways[TEAM_MAX];  /* in which it has asked to be connected with each peer */
    uint32_t first_ways[TEAM_MAX];
    uint32_t votes[TEAM_MAX];           /* how many it has sent to each peer */
    struct ballot ballots[TEAM_MAX][2]; /* the last two, since it may be one split ahead of the peer */
    _Alignas(64) char slot[SLOT];
};

struct mailbox {
    uint32_t filled;
    size_t total;
    bool is_registered;
    char bytes[CHUNK];
};

struct segment {
    uint32_t joined, arrived, round;
    uint32_t algorithms[ALGORITHMS]; /* how many ranks have asked for each */
    _Alignas(64) char result[SLOT];
    struct member members[TEAM_MAX];
    struct mailbox mailboxes[TEAM_MAX][TEAM_MAX]; /* from, to */
};

static bool is_board(int folder, const char *entry, const char *name)
{
    char target[128];
    const ssize_t length = readlinkat(folder, entry, target, sizeof target);
    struct stat file;

    return length > 0 && memmem(target, (size_t)length, name, strlen(name)) && fstatat(folder, entry, &file, 0) == 0 &&
           file.st_size == sizeof(struct segment);
}

/* The descriptor may be that of another rank in the creator's process, which closes it at any time. */
static int open_same(int folder, const char *entry, const char *name)
{
    const int fd = openat(folder, entry, O_RDWR | O_CLOEXEC);
    char path[64];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (fd < 0 || is_board(AT_FDCWD, path, name))
        return fd;
    close(fd);
    return -1;
}

/* -1 until the creator has made it whole. */
static int find_board(const struct team *team)
{
    char path[64];
    DIR *folder;
    int fd = -1;

    snprintf(path, sizeof path, "/proc/%d/fd", creator_of(team->name));
    folder = opendir(path);
    for (const struct dirent *entry; folder && fd < 0 && (entry = readdir(folder)) != NULL;)
        if (is_board(dirfd(folder), entry->d_name, team->name))
            fd = open_same(dirfd(folder), entry->d_name, team->name);
    if (folder)
        closedir(folder);
    return fd;
}

static void close_file(struct team *team)
{
    if (team->fd >= 0)
        close(team->fd);
    team->fd = -1;
}

static int map_segment(struct team *team)
{
    team->fd = find_board(team);

    const bool makes = team->fd < 0 && creator_of(team->name) == getpid();
    struct segment *segment = MAP_FAILED;

    if (makes)
        team->fd = memfd_create(team->name, MFD_CLOEXEC);
    if (team->fd < 0)
        return makes ? GC_ncclSystemError : GC_ncclInProgress;
    if (!makes || ftruncate(team->fd, sizeof *segment) == 0)
        segment = mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, team->fd, 0);
    if (!makes)
        close_file(team);
    if (segment == MAP_FAILED)
        return GC_ncclSystemError;
    team->segment = segment;
    return 0;
}

static int join(struct team *team)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const char *host = getenv("NCCL_HOSTID");

    pthread_mutex_lock(&lock);

    const int result = map_segment(team);

    pthread_mutex_unlock(&lock);
    if (result)
        return result;

    struct member *self = &team->segment->members[team->rank];

    if (__atomic_fetch_add(&self->claims, 1, __ATOMIC_RELAXED) > 0)
        crash("two callers are NCCL rank %d of one id", team->rank);
    self->size = team->size;
    self->gpu = team->gpu;
    snprintf(self->host, sizeof self->host, "%s", host ? host : "");
    __atomic_add_fetch(&team->segment->joined, 1, __ATOMIC_ACQ_REL);
    return 0;
}

static bool allows_shared_gpus(void)
{
    return mock_version() >= 23003 && number_from("NCCL_MULTI_RANK_GPU_ENABLE", 0);
}

int team_poll(struct team *team)
{
    const int result = team->segment ? 0 : join(team);

    if (result)
        return result;
    if (__atomic_load_n(&team->segment->joined, __ATOMIC_ACQUIRE) < (uint32_t)team->size)
        return GC_ncclInProgress;

    const struct member *members = team->segment->members;

    close_file(team);
    for (int i = 0; i < team->size; i++) {
        if (members[i].size != team->size)
            return misuse(INVALID_USAGE, "NCCL ranks %d and %d differ on the number of ranks", team->rank, i);
        for (int j = 0; j < i && !allows_shared_gpus(); j++)
            if (members[i].gpu == members[j].gpu && strcmp(members[i].host, members[j].host) == 0)
                return misuse(INVALID_USAGE, "NCCL ranks %d and %d are on the same GPU", j, i);
    }
    return 0;
}

void team_leave(struct team *team)
{
    close_file(team);
    if (team->segment)
        munmap(team->segment, sizeof *team->segment);
    team->segment = NULL;
}

int team_connect_algorithm(struct team *team, int algorithm)
{
    uint32_t *asked = &team->segment->algorithms[algorithm];

    if (!team->has_joined[algorithm])
        __atomic_add_fetch(asked, 1, __ATOMIC_RELAXED);
    team->has_joined[algorithm] = true;
    return __atomic_load_n(asked, __ATOMIC_RELAXED) < (uint32_t)team->size ? GC_ncclInProgress : 0;
}

static uint32_t reversed(uint32_t ways)
{
    return (ways & SENDS ? RECEIVES : 0) | (ways & RECEIVES ? SENDS : 0);
}

/* Ranks that lie opposite each other connect both ways in one message, whose two ends must be of one size. */
int team_connect_peer(struct team *team, int peer, uint32_t ways)
{
    struct member *ours = &team->segment->members[team->rank], *theirs = &team->segment->members[peer];

    if (!ours->first_ways[peer])
        ours->first_ways[peer] = ways;
    __atomic_or_fetch(&ours->ways[peer], ways, __ATOMIC_RELEASE);

    const uint32_t offered = reversed(__atomic_load_n(&theirs->ways[team->rank], __ATOMIC_ACQUIRE));

    if (offered && 2 * abs(peer - team->rank) == team->size &&
        reversed(theirs->first_ways[team->rank]) != ours->first_ways[peer])
        return misuse(INTERNAL_ERROR, "NCCL ranks %d and %d group their first messages differently", team->rank, peer);
    return ways & ~offered ? GC_ncclInProgress : 0;
}

uint32_t team_offer_window(struct team *team, size_t bytes)
{
    struct member *ours = &team->segment->members[team->rank];

    __atomic_store_n(&ours->window_bytes[++team->windows % 2], bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&ours->windows, team->windows, __ATOMIC_RELEASE);
    return team->windows;
}

int team_await_windows(struct team *team)
{
    const struct member *members = team->segment->members;
    const uint32_t last = team->windows % 2;

    for (int peer = 0; team->windows && peer < team->size; peer++) {
        if (__atomic_load_n(&members[peer].windows, __ATOMIC_ACQUIRE) < team->windows)
            return GC_ncclInProgress;
        if (__atomic_load_n(&members[peer].window_bytes[last], __ATOMIC_RELAXED) !=
            members[team->rank].window_bytes[last])
            return misuse(INVALID_ARGUMENT, "NCCL ranks %d and %d differ in the size of a window", team->rank, peer);
    }
    return 0;
}

void team_vote(struct team *team, uint32_t voters, const struct ballot *ballot)
{
    struct member *ours = &team->segment->members[team->rank];

    for (int peer = 0; peer < team->size; peer++) {
        if (voters >> peer & 1) {
            ours->ballots[peer][++team->votes[peer] % 2] = *ballot;
            __atomic_store_n(&ours->votes[peer], team->votes[peer], __ATOMIC_RELEASE);
        }
    }
}

bool team_collect_votes(struct team *team, uint32_t voters, struct ballot *ballots)
{
    for (int peer = 0; peer < team->size; peer++) {
        const struct member *theirs = &team->segment->members[peer];

        if (!(voters >> peer & 1))
            continue;
        if (__atomic_load_n(&theirs->votes[team->rank], __ATOMIC_ACQUIRE) < team->votes[peer])
            return false;
        ballots[peer] = theirs->ballots[team->rank][team->votes[peer] % 2];
    }
    return true;
}

static bool is_aborted(struct team *team)
{
    return __atomic_load_n(&team->aborted, __ATOMIC_RELAXED);
}

static void barrier(struct team *team)
{
    struct segment *segment = team->segment;
    uint32_t round = __atomic_load_n(&segment->round, __ATOMIC_ACQUIRE);

    if (is_aborted(team))
        return;
    if (__atomic_add_fetch(&segment->arrived, 1, __ATOMIC_ACQ_REL) == (uint32_t)team->size) {
        __atomic_store_n(&segment->arrived, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&segment->round, round + 1, __ATOMIC_RELEASE);
        word_wake(&segment->round);
    }
    while (__atomic_load_n(&segment->round, __ATOMIC_ACQUIRE) == round && !is_aborted(team))
        word_sleep(&segment->round, round, NAP_NS);
}

static void hang(struct team *team)
{
    while (!is_aborted(team))
        sleep_ns(NAP_NS);
}

/* The real NCCL sees only bytes. Calls that move the same ones complete, with whatever result. */
static void compare_shapes(struct team *team, const struct transfer *transfer)
{
    const struct shape *first = &team->segment->members[0].shape, *ours = &transfer->shape;

    if (memcmp(team->segment->members[0].places, transfer->places, sizeof transfer->places) != 0 ||
        first->kind != ours->kind || first->count * type_size(first->type) != ours->count * type_size(ours->type))
        hang(team);
}

/* MOCK_NCCL_LOSES names the calls in which the peers' data arrives as zeros. */
static bool loses(const char *calls)
{
    const char *named = getenv("MOCK_NCCL_LOSES");

    return named && strcmp(named, calls) == 0;
}

/* Each rank combines a part of the piece, starting from the next rank as a ring would. */
static void reduce_part(struct team *team, const struct shape *shape, size_t bytes)
{
    size_t size = type_size(shape->type);
    size_t start = bytes / size * (size_t)team->rank / (size_t)team->size;
    size_t end = bytes / size * (size_t)(team->rank + 1) / (size_t)team->size;
    const void *from[TEAM_MAX];

    for (int i = 0; i < team->size; i++)
        from[i] = team->segment->members[(team->rank + 1 + i) % team->size].slot + start * size;
    reduce(team->segment->result + start * size, from, team->size, end - start, shape->type, shape->op);
}

/* Copy out what the piece at `offset` has of this rank's result. */
static void take_result(struct team *team, const struct transfer *transfer, size_t offset, size_t bytes)
{
    size_t block = transfer->shape.count * type_size(transfer->shape.type);
    size_t ours = transfer->shape.kind == REDUCE_SCATTER ? block * (size_t)team->rank : 0;
    size_t start = offset > ours ? offset : ours;
    size_t end = offset + bytes < ours + block ? offset + bytes : ours + block;

    if (transfer->recv && start < end)
        memcpy(transfer->recv + (start - ours), team->segment->result + (start - offset), end - start);
}

void team_collective(struct team *team, const struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    struct member *members = team->segment->members;
    size_t block = shape->count * type_size(shape->type);
    size_t total = shape->kind == REDUCE_SCATTER ? block * (size_t)team->size : block;

    for (size_t offset = 0; offset < total && !is_aborted(team); offset += SLOT) {
        size_t bytes = total - offset < SLOT ? total - offset : SLOT;

        members[team->rank].shape = *shape;
        memcpy(members[team->rank].places, transfer->places, sizeof transfer->places);
        if (transfer->send)
            memcpy(members[team->rank].slot, transfer->send + offset, bytes);
        if (transfer->factor.applies)
            multiply(members[team->rank].slot, bytes / type_size(shape->type), shape->type, &transfer->factor);
        if (team->rank > 0 && loses("collectives"))
            memset(members[team->rank].slot, 0, bytes);
        barrier(team);
        compare_shapes(team, transfer);
        if (shape->kind == BROADCAST)
            memcpy(transfer->recv + offset, members[shape->root].slot, bytes);
        for (int i = 0; shape->kind == ALL_GATHER && i < team->size; i++)
            memcpy(transfer->recv + block * (size_t)i + offset, members[i].slot, bytes);
        if (shape->kind <= REDUCE)
            reduce_part(team, shape, bytes);
        barrier(team);
        if (shape->kind <= REDUCE)
            take_result(team, transfer, offset, bytes);
    }
}

/* Move one chunk of a send or a receive, if its mailbox allows. */
static size_t advance(struct team *team, const struct transfer *transfer, size_t done, size_t total)
{
    int peer = transfer->shape.root;
    bool sends = transfer->shape.kind == SEND;
    struct mailbox *box =
        sends ? &team->segment->mailboxes[team->rank][peer] : &team->segment->mailboxes[peer][team->rank];
    size_t bytes = total - done < CHUNK ? total - done : CHUNK;

    if (__atomic_load_n(&box->filled, __ATOMIC_ACQUIRE) == sends)
        return 0;
    if (sends) {
        box->total = total;
        box->is_registered = transfer->places[0];
        memcpy(box->bytes, transfer->send + done, bytes);
    } else if (box->total == total && (box->is_registered == !!transfer->places[1] || peer == team->rank)) {
        if (loses("messages"))
            memset(box->bytes, 0, bytes);
        memcpy(transfer->recv + done, box->bytes, bytes);
    } else {
        __atomic_store_n(&team->truncated, box->total > total, __ATOMIC_RELAXED);
        return 0;
    }
    __atomic_store_n(&box->filled, sends, __ATOMIC_RELEASE);
    __atomic_add_fetch(&team->segment->members[peer].doorbell, 1, __ATOMIC_RELEASE);
    word_wake(&team->segment->members[peer].doorbell);
    return bytes;
}

/*
 * A group runs in turns: its first message with each peer in each direction, then the second ones, and so on. The real
 * NCCL does that for each peer, and for all the peers that share one of its channels.
 */
void team_exchange(struct team *team, const struct transfer *transfers, int count)
{
    uint32_t *doorbell = &team->segment->members[team->rank].doorbell;
    size_t *done = zeroed((size_t)count * sizeof *done);
    int *turns = zeroed((size_t)count * sizeof *turns), counts[2][TEAM_MAX] = {0}, last = 0;

    for (int i = 0; i < count; i++) {
        turns[i] = counts[transfers[i].shape.kind == SEND][transfers[i].shape.root]++;
        last = turns[i] > last ? turns[i] : last;
    }
    for (int turn = 0; turn <= last && !is_aborted(team);) {
        const uint32_t rung = __atomic_load_n(doorbell, __ATOMIC_ACQUIRE);
        bool unfinished = false, moved = false;

        for (int i = 0; i < count; i++) {
            const size_t total = transfers[i].shape.count * type_size(transfers[i].shape.type);
            const size_t bytes = turns[i] == turn && done[i] < total ? advance(team, &transfers[i], done[i], total) : 0;

            done[i] += bytes;
            moved |= bytes > 0;
            unfinished |= turns[i] == turn && done[i] < total;
        }
        if (!unfinished)
            turn++;
        else if (!moved)
            word_sleep(doorbell, rung, NAP_NS);
    }
    free(turns);
    free(done);
}
