#include "runtime/watch/tour.h"

#include <stdlib.h>

#include "runtime/watch/wire.h"

static bool always(void *context, int rank)
{
    (void)context, (void)rank;
    return true;
}

static void finish(struct gc_tour *tour, const char *text)
{
    gc_wire_finish(tour->inspector, text);
    gc_round_free(tour->round);
    tour->round = NULL;
}

/* status.h has the form. */
static void print(const struct gc_tour *tour, FILE *out)
{
    const struct gc_case facts = gc_watch_case(tour->watch, tour->round);

    for (int rank = 0; rank < facts.ranks; rank++)
        if (facts.addresses[rank].network == facts.addresses[tour->watch->rank].network)
            fprintf(out, " %d", facts.addresses[rank].pid);
    fputc('\n', out);
    gc_case_print(&facts, out);
}

static void report(void *context)
{
    struct gc_tour *tour = context;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    gc_watch_answer(tour->watch, (struct gc_divergence){0}, &tour->round->answers[tour->watch->rank]);
    if (out)
        print(tour, out);
    finish(tour, out && fclose(out) == 0 ? text : "");
    free(text);
}

void gc_tour_begin(struct gc_tour *tour, struct gc_watch *watch, struct gc_link *inspector)
{
    struct gc_round *round = tour->round ? NULL : gc_round_new(watch->addresses, watch->rank, watch->ranks);

    if (!round) {
        gc_link_close(inspector);
        return;
    }
    *tour = (struct gc_tour){watch, round, inspector};
    gc_message_begin(&round->message, GC_QUESTION, watch->id, watch->rank);
    round->message.question.curious = true;
    round->keeps_going = always;
    round->on_end = report;
    round->context = tour;
    gc_round_tend(round);
}

void gc_tour_tend(struct gc_tour *tour)
{
    if (tour->round)
        gc_round_tend(tour->round);
}

void gc_tour_end(struct gc_tour *tour)
{
    if (tour->round)
        finish(tour, "");
}
