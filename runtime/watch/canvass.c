#include "runtime/watch/canvass.h"

#include <errno.h>
#include <stdlib.h>

struct gc_canvass *gc_canvass_new(const struct gc_address *addresses, int rank, int ranks)
{
    struct gc_canvass *canvass = calloc(1, sizeof *canvass + (size_t)ranks * sizeof *canvass->answers);

    if (!canvass)
        return NULL;
    canvass->answers = (struct gc_answer *)(canvass + 1);
    canvass->addresses = addresses;
    canvass->rank = rank;
    canvass->ranks = ranks;
    for (int other = 0; other < ranks; other++)
        canvass->answers[other].presence = GC_PRESENT;
    return canvass;
}

static void end_errand(struct gc_errand *errand, bool close)
{
    if (close)
        gc_link_close(errand->link);
    errand->link = NULL;
    errand->canvass->pending--;
}

static struct gc_answer no_answer(int error)
{
    return (struct gc_answer){.presence = gc_link_was_closed(error) ? GC_UNREACHABLE : GC_SILENT};
}

static void hear(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct gc_errand *errand = context;
    struct gc_canvass *canvass = errand->canvass;

    (void)link;
    if (message && message->kind != GC_ANSWER)
        return;
    canvass->answers[errand->rank] = message ? message->answer : no_answer(errno);
    end_errand(errand, message != NULL);
    if (canvass->keeps_going(canvass->context, errand->rank))
        gc_canvass_tend(canvass);
}

/* Patience wears thin, or a rack that is cut off would keep the canvass going for minutes. */
static int64_t patience_for(const struct gc_canvass *canvass, bool was_silent)
{
    const int patience = GC_CANVASS_PATIENCE_MS / (1 + canvass->silent / GC_CANVASS_WIDTH);

    return was_silent || patience < GC_CANVASS_SECOND_CHANCE_MS ? GC_CANVASS_SECOND_CHANCE_MS : patience;
}

/* Those after this rank come first: they are the next whose turn it would be to ask. */
static void start_errand(struct gc_canvass *canvass, struct gc_errand *errand, int64_t now)
{
    const int rank = (canvass->rank + ++canvass->asked) % canvass->ranks;
    struct gc_answer *answer = &canvass->answers[rank];
    const bool was_silent = answer->presence == GC_SILENT;

    if (answer->presence != GC_PRESENT && !was_silent)
        return;
    *errand = (struct gc_errand){canvass, NULL, rank, now + patience_for(canvass, was_silent)};
    errand->link = gc_link_open(&canvass->addresses[rank], hear, errand);
    *answer = no_answer(errand->link ? 0 : errno);
    if (errand->link) {
        canvass->pending++;
        gc_link_send(errand->link, &canvass->message);
    }
}

void gc_canvass_tend(struct gc_canvass *canvass)
{
    const int64_t now = gc_link_clock();

    for (struct gc_errand *errand = canvass->errands; errand < canvass->errands + GC_CANVASS_WIDTH; errand++) {
        if (errand->link && now >= errand->deadline) {
            canvass->silent++;
            end_errand(errand, true);
        }
        while (!errand->link && canvass->asked < canvass->ranks - 1)
            start_errand(canvass, errand, now);
    }
    if (canvass->pending == 0)
        canvass->on_end(canvass->context);
}

void gc_canvass_repeat(struct gc_canvass *canvass)
{
    canvass->asked = 0;
    gc_canvass_tend(canvass);
}

void gc_canvass_free(struct gc_canvass *canvass)
{
    for (int i = 0; canvass && i < GC_CANVASS_WIDTH; i++)
        if (canvass->errands[i].link)
            gc_link_close(canvass->errands[i].link);
    free(canvass);
}
