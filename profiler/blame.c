#include "profiler/blame.h"

enum { KEPT = 64, PARTS_MAX = 4 };

/* A collective that a rank has come to, or a part of one of its waits. */
struct entry {
    int64_t time; /* of the arrival, or of the wait's end */
    uint64_t communicator;
    uint32_t call;
    const struct gc_membership *with; /* the ranks that it is then together with; may be NULL */
    const struct gc_rank *awaited;    /* the same */
    int64_t wait;
    struct gc_share *cause;
};

struct gc_history_of_rank {
    uint64_t count;
    struct entry entries[KEPT];
};

/* One wait, as its parts are charged. */
struct verdict {
    struct gc_rank *waiter;
    const struct gc_rank *late;
    int64_t arrived_at, since;
};

static uint64_t length_of(const struct gc_rank *rank)
{
    return !rank->history ? 0 : rank->history->count < KEPT ? rank->history->count : KEPT;
}

static struct entry *entry_of(const struct gc_rank *rank, uint64_t age)
{
    return &rank->history->entries[(rank->history->count - 1 - age) % KEPT];
}

/* A wait that is longer than all the time since may still be the reason why the rank is behind. */
static void forget_one(struct gc_rank *rank, int64_t now)
{
    uint64_t age = KEPT - 1;

    while (age > KEPT / 2 && entry_of(rank, age)->wait > now - entry_of(rank, age)->time)
        age--;
    /* The oldest place is about to be overwritten. */
    for (; age < KEPT - 1; age++)
        *entry_of(rank, age) = *entry_of(rank, age + 1);
}

static void add_entry(struct gc_rank *rank, struct entry entry)
{
    if (!rank->history)
        rank->history = gc_profile_alloc(1, sizeof *rank->history);
    if (length_of(rank) == KEPT)
        forget_one(rank, entry.time);
    rank->history->count++;
    *entry_of(rank, 0) = entry;
}

static const struct gc_membership *company_of(const struct gc_happening *call)
{
    return call->flags & GC_SYNCHRONIZES ? call->share->comm->membership : NULL;
}

void gc_blame_note_arrival(const struct gc_happening *call)
{
    add_entry(call->share->comm->rank,
              (struct entry){call->start, call->communicator, call->call, .with = company_of(call)});
}

static bool has_reached(const struct entry *entry, const struct gc_happening *call)
{
    return entry->communicator == call->communicator && (int32_t)(entry->call - call->call) >= 0;
}

bool gc_blame_has_seen(const struct gc_rank *rank, const struct gc_happening *call)
{
    for (uint64_t age = 0; age < length_of(rank); age++)
        if (has_reached(entry_of(rank, age), call))
            return true;
    return false;
}

/* The latest time before `before` at which `rank` was together with `other`, or from which its history is whole. */
static int64_t last_together(const struct gc_rank *rank, const struct gc_rank *other, const struct gc_happening *call,
                             int64_t before)
{
    for (uint64_t age = 0; age < length_of(rank); age++) {
        const struct entry *entry = entry_of(rank, age);

        if (entry->time > before || (has_reached(entry, call) && call->flags & GC_COLLECTS))
            continue;
        if (entry->awaited == other || (entry->with && gc_membership_has(entry->with, other)))
            return entry->time;
        if (age == KEPT - 1)
            return entry->time - entry->wait;
    }
    return 0;
}

static int64_t latest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* How much of a wait has come between the two. What either has caused has held up both alike. */
static int64_t part_between(const struct entry *entry, const struct verdict *verdict)
{
    const int64_t from = latest(entry->time - entry->wait, verdict->since);
    const int64_t to = entry->time < verdict->arrived_at ? entry->time : verdict->arrived_at;

    if (!entry->cause || entry->cause->comm->rank == verdict->waiter || entry->cause->comm->rank == verdict->late)
        return 0;
    return latest(to - from, 0);
}

static int64_t waited_since(const struct gc_rank *rank, const struct verdict *verdict)
{
    int64_t waited = 0;

    for (uint64_t age = 0; age < length_of(rank); age++) {
        const struct entry *entry = entry_of(rank, age);

        if (entry->cause && entry->time <= verdict->since)
            break;
        waited += part_between(entry, verdict);
    }
    return waited;
}

struct part {
    struct gc_share *cause;
    int64_t wait;
};

/* A rank beyond the first few causes joins the last of them. Returns how many there are now. */
static int add_part(struct part parts[static PARTS_MAX], int count, struct part part)
{
    int place = 0;

    while (place < count && parts[place].cause->comm->rank != part.cause->comm->rank)
        place++;
    if (place == count && count < PARTS_MAX) {
        parts[count] = part;
        return count + 1;
    }
    place -= place == PARTS_MAX;
    if (part.wait > parts[place].wait)
        parts[place].cause = part.cause;
    parts[place].wait += part.wait;
    return count;
}

static int divide(const struct verdict *verdict, struct gc_share *late, int64_t wait,
                  struct part parts[static PARTS_MAX])
{
    int64_t held = waited_since(verdict->late, verdict);
    int count = 0;

    held -= held ? waited_since(verdict->waiter, verdict) : 0;
    held = held < 0 ? 0 : held > wait ? wait : held;
    if (held < wait)
        count = add_part(parts, count, (struct part){late, wait - held});
    for (uint64_t age = 0; held > 0 && age < length_of(verdict->late); age++) {
        const struct entry *entry = entry_of(verdict->late, age);
        const int64_t between = part_between(entry, verdict);

        if (between)
            count = add_part(parts, count, (struct part){entry->cause, between < held ? between : held});
        held -= between;
    }
    return count;
}

struct gc_share *gc_blame(struct gc_profile *profile, const struct gc_happening *call, int64_t wait,
                          struct gc_arrival late, int64_t together_at)
{
    struct gc_rank *waiter = call->share->comm->rank;
    struct entry entry = {call->start + wait, call->communicator, call->call, .with = company_of(call)};
    struct part parts[PARTS_MAX], most = {0};
    struct verdict verdict;
    int64_t start = call->start;
    int count;

    if (!late.share || wait <= 0) {
        if (entry.with && !gc_blame_has_seen(waiter, call))
            add_entry(waiter, entry);
        return NULL;
    }
    entry.awaited = late.share->comm->rank;
    verdict = (struct verdict){waiter, entry.awaited, late.time,
                               latest(together_at, latest(last_together(entry.awaited, waiter, call, late.time),
                                                          last_together(waiter, entry.awaited, call, call->start)))};
    count = divide(&verdict, late.share, wait, parts);
    for (int i = 0; i < count; start += parts[i++].wait) {
        gc_profile_charge(profile, waiter, parts[i].cause, start, start + parts[i].wait);
        entry.time = start + parts[i].wait;
        entry.wait = parts[i].wait;
        entry.cause = parts[i].cause;
        add_entry(waiter, entry);
        if (parts[i].wait > most.wait)
            most = parts[i];
    }
    return most.cause;
}
