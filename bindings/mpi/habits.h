/*
 * A communicator's last few simple calls, and what was decided for them, since deciding takes half as long as a small
 * collective. A simple call has predefined types and host buffers, needs no copy and no counting toward set-up, and is
 * even or else MPI's. So a rank that has forgotten it decides the same again.
 */
#ifndef GM_HABITS_H
#define GM_HABITS_H

#include "bindings/mpi/call.h"
#include "bindings/mpi/cuda.h"

enum { GM_HABITS = 4 };

struct gm_habit {
    struct gm_call call;
    uint64_t digest;            /* of its arrays, if it is uneven */
    bool may_vote;              /* this holds only while no vote is due */
    struct gm_plain_call plain; /* with no communicator if the call is MPI's */
    int64_t era;                /* in which its buffers were last seen on the host */
};

/* Zeroed, it has none: a call's communicator is never 0. */
struct gm_habits {
    struct gm_habit items[GM_HABITS];
    unsigned oldest;
};

static inline void gm_habits_add(struct gm_habits *habits, const struct gm_habit *habit)
{
    habits->items[habits->oldest++ % GM_HABITS] = *habit;
}

static inline bool gm_is_same_buffer(const struct gm_buffer *a, const struct gm_buffer *b)
{
    return a->address == b->address && a->count == b->count && a->type == b->type;
}

static inline bool gm_is_same_call(const struct gm_call *a, const struct gm_call *b)
{
    return gm_is_same_buffer(&a->recv, &b->recv) && gm_is_same_buffer(&a->send, &b->send) && a->kind == b->kind &&
           a->op == b->op && a->root == b->root && a->comm == b->comm;
}

static inline bool gm_is_on_host(const void *address)
{
    return !address || gm_cuda_locate(address) == GM_HOST;
}

static inline const struct gm_habit *gm_habits_find(struct gm_habits *habits, const struct gm_call *call,
                                                    uint64_t digest, int64_t era)
{
    for (struct gm_habit *habit = habits->items; habit < habits->items + GM_HABITS; habit++) {
        if (!gm_is_same_call(&habit->call, call) || habit->digest != digest)
            continue;
        if ((!era || era != habit->era) && !(gm_is_on_host(habit->plain.send) && gm_is_on_host(habit->plain.recv)))
            return NULL;
        habit->era = era;
        return habit;
    }
    return NULL;
}

#endif
