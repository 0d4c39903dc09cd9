#include "runtime/watchdog/holdup.h"

#include <string.h>

enum { STEPS_TOLD = 6, CULPRIT_ROOM = 512 };

/* Why an absent rank has not come. The first that any has is the one to follow. */
enum excuse { IS_BUSY, IS_SILENT, WAITS, HAS_LEFT, NOT_ABSENT };

struct absence {
    int waiter;
    enum excuse excuse;
    int first; /* of those that have it */
};

static const struct gc_address *address_of(const struct gc_snapshot *snapshot, int rank)
{
    return &snapshot->addresses[gc_roster_index(snapshot->roster, rank)];
}

static enum excuse excuse_of(const struct gc_snapshot *snapshot, int rank, int waiter)
{
    const struct gc_answer *answer = &snapshot->answers[rank];

    if (!gc_snapshot_is_absent(snapshot, rank, waiter))
        return NOT_ABSENT;
    if (answer->presence != GC_PRESENT)
        return answer->presence == GC_LEFT ? HAS_LEFT : IS_SILENT;
    return answer->stall.call || answer->elsewhere_count ? WAITS : IS_BUSY;
}

static struct absence find_absence(const struct gc_snapshot *snapshot, int waiter)
{
    const int64_t awaited = snapshot->answers[waiter].stall.awaited;
    struct absence absence = {waiter, NOT_ABSENT, -1};

    if (awaited > 0 && awaited <= snapshot->ranks)
        return (struct absence){waiter, excuse_of(snapshot, (int)awaited - 1, waiter), (int)awaited - 1};
    for (int rank = 0; rank < snapshot->ranks; rank++) {
        const enum excuse excuse = excuse_of(snapshot, rank, waiter);

        if (excuse < absence.excuse)
            absence = (struct absence){waiter, excuse, rank};
    }
    return absence;
}

static bool is_absent_alike(const struct gc_snapshot *snapshot, int rank, const void *context)
{
    const struct absence *absence = context;
    const enum excuse excuse = excuse_of(snapshot, rank, absence->waiter);

    return excuse == absence->excuse || (excuse == IS_SILENT && absence->excuse == IS_BUSY);
}

static void say_culprit(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line)
{
    const struct absence *absence = context;

    if (is_absent_alike(snapshot, rank, absence))
        gc_say_state(snapshot, rank, &snapshot->answers[absence->waiter].stall.sequence, line);
}

static void say_step(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line)
{
    const struct absence *absence = context;

    if (rank != absence->waiter)
        return;
    if (absence->excuse == NOT_ABSENT)
        gc_line_add(line, "waits");
    else if (snapshot->is_of_messages && snapshot->answers[rank].stall.awaited < 0)
        gc_line_add(line, "waits, perhaps for rank %d,", gc_roster_job_rank(snapshot->roster, absence->first));
    else
        gc_line_add(line, "waits for rank %d", gc_roster_job_rank(snapshot->roster, absence->first));
    if (!snapshot->is_of_messages)
        gc_line_add(line, " on communicator %s,", gc_roster_title(snapshot->roster).text);
    gc_line_add(line, " ");
    gc_say_state(snapshot, rank, &snapshot->answers[rank].stall.sequence, line);
}

/* It leaves `spare` bytes for what is to follow. */
static void add_lines(struct gc_holdup *holdup, const char *lines, size_t spare)
{
    const size_t used = strlen(holdup->text);

    if (used + spare + 2 < sizeof holdup->text)
        snprintf(holdup->text + used, sizeof holdup->text - used, "%.*s\n",
                 (int)(sizeof holdup->text - used - spare - 2), lines);
}

static void add_step(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, const struct absence *absence)
{
    char line[GC_LINE_SIZE + GC_NOTE_SIZE];

    if (holdup->steps == 0 && absence->excuse != NOT_ABSENT)
        gc_snapshot_name(snapshot, is_absent_alike, absence, holdup->culprits, sizeof holdup->culprits);
    if (holdup->steps < STEPS_TOLD)
        add_lines(holdup, gc_snapshot_tabulate(snapshot, say_step, absence, line, sizeof line), CULPRIT_ROOM);
    else if (holdup->steps == STEPS_TOLD)
        add_lines(holdup, "  and so on", CULPRIT_ROOM / 2);
    holdup->steps++;
}

static void end_at_culprit(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, const struct absence *absence)
{
    char lines[CULPRIT_ROOM];

    holdup->end = absence->excuse == IS_SILENT ? GC_SILENT_CULPRIT : GC_CULPRIT;
    holdup->address = *address_of(snapshot, absence->first);
    holdup->key = holdup->address.name;
    holdup->culprit = *gc_roster_process(snapshot->roster, absence->first);
    gc_snapshot_name(snapshot, is_absent_alike, absence, holdup->culprits, sizeof holdup->culprits);
    add_lines(holdup, gc_snapshot_tabulate(snapshot, say_culprit, absence, lines, sizeof lines), 0);
}

static void lead_on(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int rank, struct gc_wait_id wait)
{
    holdup->end = holdup->hops < GC_HOPS_MAX ? GC_LEADS_ON : GC_HAS_MOVED;
    holdup->address = *address_of(snapshot, rank);
    holdup->next = wait;
}

static bool has_visited(const struct gc_holdup *holdup, uint64_t family)
{
    for (uint32_t hop = 0; hop < holdup->hops; hop++)
        if (holdup->trail[hop].family == family)
            return true;
    return false;
}

/* On a GPU, a call that all have made may lie behind one on another communicator, on any of its ranks. */
static void guess(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int waiter)
{
    const bool is_on_device = snapshot->answers[waiter].stall.sequence == GC_DEVICE_CALLS;

    holdup->end = GC_ALL_HAVE_COME;
    holdup->firm_from = holdup->hops;
    for (int i = 0; is_on_device && i < snapshot->ranks; i++) {
        const int rank = (waiter + i) % snapshot->ranks;
        const struct gc_answer *answer = &snapshot->answers[rank];

        for (uint32_t j = 0; j < answer->elsewhere_count; j++) {
            if (!has_visited(holdup, answer->elsewhere[j].family)) {
                lead_on(holdup, snapshot, rank, answer->elsewhere[j]);
                return;
            }
        }
    }
}

/* The key of a cycle is the least name of its processes, wherever the chain has entered it. */
static bool closes_cycle(struct gc_holdup *holdup, struct gc_hop next)
{
    uint64_t least = next.process;

    for (uint32_t hop = holdup->hops; hop-- > holdup->firm_from;) {
        if (holdup->trail[hop].family == next.family && holdup->trail[hop].process == next.process) {
            holdup->end = GC_CYCLE;
            holdup->key = least;
            return true;
        }
        if (holdup->trail[hop].process < least)
            least = holdup->trail[hop].process;
    }
    return false;
}

static void leave_snapshot(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int rank)
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    uint32_t chosen = 0;

    for (uint32_t i = answer->elsewhere_count; i-- > 0;) {
        if (closes_cycle(holdup, (struct gc_hop){answer->elsewhere[i].family, address_of(snapshot, rank)->name}))
            return;
        if (!has_visited(holdup, answer->elsewhere[i].family))
            chosen = i;
    }
    lead_on(holdup, snapshot, rank, answer->elsewhere[chosen]);
}

/* The absent rank, if that waits in this snapshot too; else -1. */
static int next_after(const struct gc_snapshot *snapshot, struct absence absence)
{
    return absence.excuse == WAITS && snapshot->answers[absence.first].stall.call ? absence.first : -1;
}

static int next_waiter(const struct gc_snapshot *snapshot, int waiter)
{
    return next_after(snapshot, find_absence(snapshot, waiter));
}

/* The first rank that the waits from `start` come back to, or -1. This is Floyd's method. */
static int find_cycle(const struct gc_snapshot *snapshot, int start)
{
    int slow = start, fast = start;

    do {
        for (int step = 0; step < 2; step++)
            if ((fast = next_waiter(snapshot, fast)) < 0)
                return -1;
        slow = next_waiter(snapshot, slow);
    } while (slow != fast);
    for (slow = start; slow != fast; fast = next_waiter(snapshot, fast))
        slow = next_waiter(snapshot, slow);
    return slow;
}

static void go_round(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int start)
{
    int rank = start;

    holdup->end = GC_CYCLE;
    holdup->key = UINT64_MAX;
    do {
        const struct absence absence = find_absence(snapshot, rank);

        add_step(holdup, snapshot, &absence);
        if (address_of(snapshot, rank)->name < holdup->key)
            holdup->key = address_of(snapshot, rank)->name;
        rank = absence.first;
    } while (rank != start);
}

static void follow_within(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int waiter)
{
    const int cycle = find_cycle(snapshot, waiter);
    struct absence absence = {0};

    for (; waiter != cycle; waiter = next_after(snapshot, absence)) {
        absence = find_absence(snapshot, waiter);
        add_step(holdup, snapshot, &absence);
    }
    if (cycle >= 0)
        go_round(holdup, snapshot, cycle);
    else if (absence.excuse == NOT_ABSENT)
        guess(holdup, snapshot, absence.waiter);
    else if (absence.excuse == WAITS)
        leave_snapshot(holdup, snapshot, absence.first);
    else
        end_at_culprit(holdup, snapshot, &absence);
}

void gc_holdup_follow(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int waiter)
{
    const struct gc_answer *answer = &snapshot->answers[waiter];

    holdup->end = GC_HAS_MOVED;
    if (gc_answer_is_waiting(answer) && holdup->hops < GC_HOPS_MAX) {
        holdup->trail[holdup->hops++] = (struct gc_hop){snapshot->family, address_of(snapshot, waiter)->name};
        follow_within(holdup, snapshot, waiter);
    } else if (holdup->hops == 0 && holdup->next.communicator == 0 && answer->elsewhere_count) {
        lead_on(holdup, snapshot, waiter, answer->elsewhere[0]);
    }
}

int gc_holdup_choose_waiter(const struct gc_snapshot *snapshot)
{
    int waiter = gc_snapshot_longest_waiting(snapshot);
    uint32_t longest = 0;

    if (waiter >= 0 && !gc_answer_has_finished(&snapshot->answers[waiter]))
        return waiter;
    for (int rank = 0; rank < snapshot->ranks; rank++) {
        const struct gc_answer *answer = &snapshot->answers[rank];

        if (!answer->stall.call && answer->elsewhere_ms > longest) {
            longest = answer->elsewhere_ms;
            waiter = rank;
        }
    }
    return waiter;
}

void gc_holdup_print(const struct gc_holdup *holdup, const struct gc_snapshot *shown, FILE *out)
{
    if (holdup->steps > 1 || (holdup->steps == 1 && holdup->trail[0].family != shown->family))
        fprintf(out, "From rank to rank,\n%s", holdup->text);
    if (holdup->end == GC_CYCLE)
        fprintf(out, "These ranks wait for each other in a cycle.\n");
    else if (*holdup->culprits)
        fprintf(out, "Held up by %s.\n", holdup->culprits);
    else
        fprintf(out, "No rank holds up the rest.\n");
}
