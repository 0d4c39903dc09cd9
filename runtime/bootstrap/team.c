/* In step k a rank hears from the one 2^k after it, and tells the one 2^k before it. That serves any number of ranks.
 */
#include "runtime/bootstrap/team.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int member_at(const struct gc_team *team, int distance)
{
    return gc_team_member(team, (int)(((int64_t)team->rank + team->size + distance) % team->size));
}

static bool has_failed(const struct gc_team *team)
{
    return atomic_load(&team->fault->status) != GPUCOLL_OK;
}

/* Returns whether the lane is free, or a fault has come. */
static bool test_lane(const struct gc_team *team, enum gc_lane lane)
{
    bool done = false;
    const gpucoll_status_t status =
        has_failed(team) ? GPUCOLL_OK : team->bootstrap->provider->test(team->bootstrap, lane, &done);

    if (status)
        gc_fault_raise(team->fault, status);
    if (team->parent && gc_fault_check(team->parent))
        gc_fault_commit(team->fault, team->parent->status, team->parent->message);
    return done || has_failed(team);
}

struct gc_wait gc_team_wait(const struct gc_team *team, const int *awaited)
{
    return (struct gc_wait){team->fault, &team->bootstrap->changes, &team->bootstrap->sleepers, .absent = awaited};
}

static void await_lane(const struct gc_team *team, int peer)
{
    struct gc_wait wait = gc_team_wait(team, &peer);

    for (uint32_t seen = atomic_load(wait.word); !test_lane(team, GC_SETUP_LANE); seen = atomic_load(wait.word))
        gc_backoff(&wait, seen);
}

/* Of any size. Either peer may be GC_NO_RANK. */
static void sendrecv(const struct gc_team *team, int to, const void *send, int from, void *recv, size_t bytes)
{
    for (size_t done = 0; done < bytes && !has_failed(team); done += GC_BOOTSTRAP_BYTES) {
        const size_t piece = least(bytes - done, GC_BOOTSTRAP_BYTES);

        team->bootstrap->provider->start(
            team->bootstrap, GC_SETUP_LANE,
            &(struct gc_sendrecv){to, from, (const char *)send + done, (char *)recv + done, piece, piece});
        await_lane(team, from == GC_NO_RANK ? to : from);
    }
}

static void combine_words(enum gc_team_op op, const uint64_t *a, const uint64_t *b, uint64_t *result)
{
    for (int i = 0; i < GC_TEAM_WORDS; i++)
        result[i] = op == GC_TEAM_SUM                                        ? a[i] + b[i]
                    : op == GC_TEAM_OR                                       ? a[i] | b[i]
                    : ((int64_t)a[i] < (int64_t)b[i]) == (op == GC_TEAM_MIN) ? a[i]
                                                                             : b[i];
}

static void start_step(struct gc_team_allreduce *self)
{
    const struct gc_team *team = self->team;

    self->awaited = member_at(team, self->distance);
    if (self->distance == team->size)
        memcpy(self->ours.result, self->ours.span, sizeof self->ours.result);
    if (self->distance < team->size && !has_failed(team))
        team->bootstrap->provider->start(team->bootstrap, self->lane,
                                         &(struct gc_sendrecv){member_at(team, -self->distance), self->awaited,
                                                               &self->ours, &self->theirs, sizeof self->ours,
                                                               sizeof self->theirs});
}

/* The size is a sum of powers of two. So the spans of those lengths, laid end to end, count each rank once. */
static void end_step(struct gc_team_allreduce *self)
{
    const int size = self->team->size;

    if (size & self->distance && size & (self->distance - 1))
        combine_words(self->op, self->ours.span, self->theirs.result, self->ours.result);
    else if (size & self->distance)
        memcpy(self->ours.result, self->ours.span, sizeof self->ours.result);
    combine_words(self->op, self->ours.span, self->theirs.span, self->ours.span);
    self->distance *= 2;
}

void gc_team_allreduce_start(struct gc_team_allreduce *self, const struct gc_team *team, enum gc_lane lane,
                             const uint64_t words[static GC_TEAM_WORDS], enum gc_team_op op)
{
    *self = (struct gc_team_allreduce){team, lane, op, .distance = 1};
    memcpy(self->ours.span, words, sizeof self->ours.span);
    start_step(self);
}

bool gc_team_allreduce_test(struct gc_team_allreduce *self)
{
    while (self->distance < self->team->size) {
        if (!test_lane(self->team, self->lane))
            return false;
        if (has_failed(self->team))
            break;
        end_step(self);
        start_step(self);
    }
    return true;
}

gpucoll_status_t gc_team_combine(const struct gc_team *team, uint64_t words[static GC_TEAM_WORDS], enum gc_team_op op)
{
    struct gc_team_allreduce allreduce;
    struct gc_wait wait = gc_team_wait(team, &allreduce.awaited);

    gc_team_allreduce_start(&allreduce, team, GC_SETUP_LANE, words, op);
    for (uint32_t seen = atomic_load(wait.word); !gc_team_allreduce_test(&allreduce); seen = atomic_load(wait.word))
        gc_backoff(&wait, seen);
    if (!has_failed(team))
        memcpy(words, allreduce.ours.result, sizeof allreduce.ours.result);
    return gc_fault_check(team->fault);
}

int gc_team_reduce(const struct gc_team *team, int value, enum gc_team_op op)
{
    uint64_t words[GC_TEAM_WORDS] = {(uint64_t)value};

    gc_team_combine(team, words, op);
    return (int)words[0];
}

gpucoll_status_t gc_team_barrier(const struct gc_team *team)
{
    return gc_team_combine(team, (uint64_t[GC_TEAM_WORDS]){0}, GC_TEAM_OR);
}

gpucoll_status_t gc_team_broadcast(const struct gc_team *team, void *buffer, size_t bytes, int root)
{
    const int behind = (root - team->rank + team->size) % team->size;

    for (int distance = 1; distance < team->size; distance *= 2) {
        if (behind < distance && behind + distance < team->size)
            sendrecv(team, member_at(team, -distance), buffer, GC_NO_RANK, buffer, bytes);
        else if (behind >= distance && behind < 2 * distance)
            sendrecv(team, GC_NO_RANK, buffer, member_at(team, distance), buffer, bytes);
    }
    return gc_fault_check(team->fault);
}

gpucoll_status_t gc_team_share_failure(const struct gc_team *team, gpucoll_status_t status)
{
    struct {
        gpucoll_status_t status;
        char message[GC_MESSAGE_MAX];
    } failure = {status, ""};
    enum { FIRST, ALL_FAILED };
    uint64_t words[GC_TEAM_WORDS] = {
        [FIRST] = (uint64_t)(status ? team->rank : team->size), [ALL_FAILED] = status != 0};
    gpucoll_status_t fault = gc_team_combine(team, words, GC_TEAM_MIN);
    const char *message = gpucoll_last_error();

    if (fault || words[FIRST] == (uint64_t)team->size)
        return fault;
    /* What every rank says needs no name, and what has passed through a smaller team has one. */
    if (words[ALL_FAILED] || strncmp(message, "rank ", strlen("rank ")) == 0)
        snprintf(failure.message, sizeof failure.message, "%s", message);
    else
        snprintf(failure.message, sizeof failure.message, "%s: %s",
                 gc_roster_who(&team->fault->roster, team->bootstrap->rank).text, message);
    fault = gc_team_broadcast(team, &failure, sizeof failure, (int)words[FIRST]);
    return fault ? fault : gc_fail(failure.status, "%s", failure.message);
}

void *gc_team_calloc(const struct gc_team *team, size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (gc_team_agree(team, memory ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "set up a communicator"))) {
        free(memory);
        return NULL;
    }
    return memory;
}

static void reverse(char *first, char *end)
{
    while (end - first > 1) {
        const char byte = *first;

        *first++ = *--end;
        *end = byte;
    }
}

/* Each rank collects the blocks from its own on, and then rotates them into the order of the ranks. */
void *gc_team_gather(const struct gc_team *team, const void *mine, size_t bytes)
{
    const size_t size = (size_t)team->size;
    char *all = gc_team_calloc(team, bytes * size);

    if (!all)
        return NULL;
    memcpy(all, mine, bytes);
    for (size_t have = 1; have < size; have *= 2)
        sendrecv(team, member_at(team, -(int)have), all, member_at(team, (int)have), all + have * bytes,
                 least(have, size - have) * bytes);
    if (gc_fault_check(team->fault)) {
        free(all);
        return NULL;
    }
    reverse(all, all + size * bytes);
    reverse(all, all + (size_t)team->rank * bytes);
    reverse(all + (size_t)team->rank * bytes, all + size * bytes);
    return all;
}

gpucoll_status_t gc_team_split(const struct gc_team *team, int color, struct gc_team *part)
{
    int *colors = gc_team_gather(team, &color, sizeof color);

    *part = *team;
    part->members = colors;
    part->rank = part->size = 0;
    for (int rank = 0; colors && color != GC_NO_COLOR && rank < team->size; rank++) {
        if (rank == team->rank)
            part->rank = part->size;
        if (colors[rank] == color)
            part->members[part->size++] = gc_team_member(team, rank);
    }
    return colors ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

void gc_team_free(struct gc_team *part)
{
    free(part->members);
    part->members = NULL;
}
