#include "runtime/watch/round.h"

#include <errno.h>
#include <stdlib.h>

struct gc_round *gc_round_new(const struct gc_address *addresses, int rank, int ranks)
{
    struct gc_round *round = calloc(1, sizeof *round + (size_t)ranks * sizeof *round->answers);

    if (!round)
        return NULL;
    round->answers = (struct gc_answer *)(round + 1);
    round->addresses = addresses;
    round->rank = rank;
    round->ranks = ranks;
    for (int other = 0; other < ranks; other++)
        round->answers[other].presence = GC_PRESENT;
    return round;
}

static void end_errand(struct gc_errand *errand, bool close)
{
    if (close)
        gc_link_close(errand->link);
    errand->link = NULL;
    errand->round->pending--;
}

static struct gc_answer no_answer(int error)
{
    return (struct gc_answer){.presence = gc_link_was_closed(error) ? GC_UNREACHABLE : GC_SILENT};
}

static void hear(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct gc_errand *errand = context;
    struct gc_round *round = errand->round;

    (void)link;
    if (message && message->kind != GC_ANSWER)
        return;
    round->answers[errand->rank] = message ? message->answer : no_answer(errno);
    end_errand(errand, message != NULL);
    if (round->keeps_going(round->context, errand->rank))
        gc_round_tend(round);
}

/* Patience wears thin, or a rack that is cut off would keep the round going for minutes. */
static int64_t patience_for(const struct gc_round *round, bool was_silent)
{
    const int patience = GC_ROUND_PATIENCE_MS / (1 + round->silent / GC_ROUND_WIDTH);

    return was_silent || patience < GC_ROUND_SECOND_CHANCE_MS ? GC_ROUND_SECOND_CHANCE_MS : patience;
}

/* Those after this rank come first: they are the next whose turn it would be to ask. */
static void start_errand(struct gc_round *round, struct gc_errand *errand, int64_t now)
{
    const int rank = (round->rank + ++round->asked) % round->ranks;
    struct gc_answer *answer = &round->answers[rank];
    const bool was_silent = answer->presence == GC_SILENT;

    if (answer->presence != GC_PRESENT && !was_silent)
        return;
    *errand = (struct gc_errand){round, NULL, rank, now + patience_for(round, was_silent)};
    errand->link = gc_link_open(&round->addresses[rank], hear, errand);
    *answer = no_answer(errand->link ? 0 : errno);
    if (errand->link) {
        round->pending++;
        gc_link_send(errand->link, &round->message);
    }
}

void gc_round_tend(struct gc_round *round)
{
    const int64_t now = gc_link_clock();

    for (struct gc_errand *errand = round->errands; errand < round->errands + GC_ROUND_WIDTH; errand++) {
        if (errand->link && now >= errand->deadline) {
            round->silent++;
            end_errand(errand, true);
        }
        while (!errand->link && round->asked < round->ranks - 1)
            start_errand(round, errand, now);
    }
    if (round->pending == 0)
        round->on_end(round->context);
}

void gc_round_repeat(struct gc_round *round)
{
    round->asked = 0;
    gc_round_tend(round);
}

void gc_round_free(struct gc_round *round)
{
    for (int i = 0; round && i < GC_ROUND_WIDTH; i++)
        if (round->errands[i].link)
            gc_link_close(round->errands[i].link);
    free(round);
}
