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
    gc_canvass_free(tour->canvass);
    tour->canvass = NULL;
}

/* status.h has the form. */
static void print(const struct gc_tour *tour, FILE *out)
{
    const struct gc_case facts = gc_watch_case(tour->watch, tour->canvass);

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

    gc_watch_answer(tour->watch, (struct gc_divergence){0}, &tour->canvass->answers[tour->watch->rank]);
    if (out)
        print(tour, out);
    finish(tour, out && fclose(out) == 0 ? text : "");
    free(text);
}

void gc_tour_begin(struct gc_tour *tour, struct gc_watch *watch, struct gc_link *inspector)
{
    struct gc_canvass *canvass = tour->canvass ? NULL : gc_canvass_new(watch->addresses, watch->rank, watch->ranks);

    if (!canvass) {
        gc_link_close(inspector);
        return;
    }
    *tour = (struct gc_tour){watch, canvass, inspector};
    gc_message_begin(&canvass->message, GC_QUESTION, watch->id, watch->rank);
    canvass->message.question.curious = true;
    canvass->keeps_going = always;
    canvass->on_end = report;
    canvass->context = tour;
    gc_canvass_tend(canvass);
}

void gc_tour_tend(struct gc_tour *tour)
{
    if (tour->canvass)
        gc_canvass_tend(tour->canvass);
}

void gc_tour_end(struct gc_tour *tour)
{
    if (tour->canvass)
        finish(tour, "");
}
