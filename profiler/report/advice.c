/* The sentences of a profile: its verdict, the remedies that its figures support, and what it lacks. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "profiler/report/findings.h"
#include "runtime/base/rank_table.h"

enum { TURN_NS = 10000000 }; /* a wait for a turn on a CPU is seldom longer */
enum { MANY_CALLS = 100, SMALL_ON_HOST = 4 << 10, SMALL_ON_DEVICE = 256 << 10 }; /* the sizes that a group joins */

static void say(struct gc_sentences *sentences, const char *format, ...) GC_PRINTF(2, 3);
static void say(struct gc_sentences *sentences, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (sentences->count < GC_SENTENCES)
        vsnprintf(sentences->items[sentences->count++], GC_SENTENCE_SIZE, format, arguments);
    va_end(arguments);
}

/* "alltoall at solver.c:88". */
static struct gc_phrase name_call(const struct gc_share *share)
{
    struct gc_phrase phrase;

    snprintf(phrase.text, sizeof phrase.text, "%s%s%.120s", *share->call ? share->call : "a call that it never made",
             *share->site->source.line ? " at " : "", share->site->source.line);
    return phrase;
}

static double percent(int64_t part, int64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static double percent_of_job(const struct gc_findings *findings, int64_t nanoseconds)
{
    const struct gc_profile *profile = findings->profile;
    const int64_t whole = (profile->ended_at - profile->began_at) * profile->rank_count;

    return percent(nanoseconds < whole ? nanoseconds : whole, whole); /* a rank's threads may wait side by side */
}

static const struct gc_rank_sums *find_worst(const struct gc_findings *findings)
{
    const struct gc_rank_sums *worst = findings->ranks;

    for (int i = 1; i < findings->profile->rank_count; i++)
        if (findings->ranks[i].caused_ns > worst->caused_ns)
            worst = &findings->ranks[i];
    return worst;
}

/* With two ranks, that means three quarters. */
static bool stands_out(const struct gc_findings *findings, const struct gc_rank_sums *worst)
{
    const double share = percent(worst->caused_ns, findings->all.wait_ns);

    return share >= 20 && share * findings->profile->rank_count >= 150;
}

/* Such waiting is charged to nobody. */
static bool ends_in_cycle(const struct gc_findings *findings)
{
    return findings->all.wait_ns > 2 * findings->all.caused_ns;
}

static void judge(struct gc_findings *findings)
{
    const struct gc_rank_sums *worst = find_worst(findings);
    const double waiting = percent_of_job(findings, findings->all.wait_ns);

    if (!findings->all.calls)
        snprintf(findings->verdict, GC_SENTENCE_SIZE, "No call was recorded.");
    else if (ends_in_cycle(findings))
        snprintf(findings->verdict, GC_SENTENCE_SIZE,
                 "The job ended while its ranks waited for each other in a cycle.");
    else if (!worst->caused_ns || waiting < 1 || !stands_out(findings, worst))
        snprintf(findings->verdict, GC_SENTENCE_SIZE, "The ranks spent %.1f%% of their time waiting%s.", waiting,
                 waiting < 1 ? "" : ", and no one rank caused most of it");
    else
        snprintf(findings->verdict, GC_SENTENCE_SIZE,
                 "Rank %d (%s, pid %d) caused %.0f%% of the waiting: %s, most of it before %s.",
                 worst->rank->process.rank, worst->rank->process.host, worst->rank->process.pid,
                 percent(worst->caused_ns, findings->all.wait_ns), gc_duration(worst->caused_ns).text,
                 name_call(worst->latest_at).text);
}

/* The time in the calls that have `trait`, and the longest row of them. */
static const struct gc_row *find_trait(const struct gc_findings *findings, uint32_t trait, int64_t *transfer_ns)
{
    const struct gc_row *longest = NULL;

    *transfer_ns = 0;
    for (const struct gc_row *row = findings->merged_rows; row < findings->merged_rows + findings->merged_count;
         row++) {
        if (!(row->traits & trait))
            continue;
        *transfer_ns += row->transfer_ns;
        if (!longest || row->transfer_ns > longest->transfer_ns)
            longest = row;
    }
    return longest;
}

static bool matters(const struct gc_findings *findings, int64_t transfer_ns)
{
    return percent_of_job(findings, transfer_ns) >= 1;
}

static void advise_on_waiting(struct gc_findings *findings)
{
    const struct gc_rank_sums *worst = find_worst(findings);
    const double waiting = percent_of_job(findings, findings->all.wait_ns);
    int64_t transfer_ns;

    if (waiting < 5)
        return;
    if (ends_in_cycle(findings))
        say(&findings->remedies, "gpurun --status shows the cycle while the job stands still.");
    else if (stands_out(findings, worst) && !*worst->latest_at->call)
        say(&findings->remedies, "Find out what kept rank %d from its next call.", worst->rank->process.rank);
    else if (stands_out(findings, worst))
        say(&findings->remedies,
            "Waiting takes %.0f%% of the ranks' time. Give rank %d less to do before %s, or look at its host.", waiting,
            worst->rank->process.rank, name_call(worst->latest_at).text);
    else if (findings->all.wait_ns / TURN_NS > (int64_t)findings->all.calls)
        say(&findings->remedies, "The late rank changes. Share out the work of each step more evenly.");
    else if (find_trait(findings, GC_IS_CROWDED, &transfer_ns))
        say(&findings->remedies,
            "Ranks outnumber the CPUs, and wait for their turns. Start fewer, or give the job more cores.");
}

static bool is_many_small(const struct gc_row *row)
{
    const uint64_t small = row->traits & GC_ON_DEVICE ? SMALL_ON_DEVICE : SMALL_ON_HOST;

    return strcmp(row->sample->call, "allreduce") == 0 && row->total_bytes <= small * row->total_count &&
           2 * row->adjacent >= row->total_count;
}

static void advise_on_small_calls(struct gc_findings *findings)
{
    const struct gc_row *longest = NULL;
    uint64_t count = 0;
    int64_t nanoseconds = 0;

    for (const struct gc_row *row = findings->merged_rows; row < findings->merged_rows + findings->merged_count;
         row++) {
        if (is_many_small(row)) {
            longest = longest ? longest : row;
            count += row->count;
            nanoseconds += row->transfer_ns;
        }
    }
    if (longest && count >= MANY_CALLS && matters(findings, nanoseconds))
        say(&findings->remedies,
            "%" PRIu64 " small all-reduces, such as the %s, each come straight after another call. %s", count,
            name_call(longest->sample).text,
            longest->traits & GC_IS_FOREIGN
                ? "Where they are independent, group their values into one call."
                : "Where they are independent, a group joins them: see gpucoll_group_start.");
}

static void advise_on_routes(struct gc_findings *findings)
{
    const struct gc_row *row;
    int64_t nanoseconds;

    if ((row = find_trait(findings, GC_IS_STAGED, &nanoseconds)) != NULL && matters(findings, nanoseconds))
        say(&findings->remedies, "Device buffers are staged through host memory for %s, as in %s. %s",
            gc_duration(nanoseconds).text, name_call(row->sample).text,
            row->traits & GC_ON_DEVICE ? "gpucoll-info says why NCCL is not used."
                                       : "Larger calls, or a CUDA-aware MPI, would keep them on the GPU.");
    if (find_trait(findings, GC_TAKES_TURNS, &nanoseconds) && matters(findings, nanoseconds))
        say(&findings->remedies,
            "Ranks share a GPU without MPS, so they take turns in every call. Run with gpurun --mps.");
}

static bool is_unfinished(const struct gc_rank *rank)
{
    return rank && rank->unfinished.share;
}

static bool is_cut_off(const struct gc_rank *rank)
{
    return rank && rank->is_cut_off;
}

static bool is_missing(const struct gc_rank *rank)
{
    return !rank;
}

/* "ranks 0-2", or "" if none is chosen. */
static struct gc_phrase name_ranks(const struct gc_profile *profile, int count,
                                   bool (*is_chosen)(const struct gc_rank *))
{
    bool *chosen = gc_profile_alloc((size_t)count, sizeof *chosen);
    struct gc_phrase phrase = {""};
    int first = -1;

    for (int rank = count; rank-- > 0;)
        if ((chosen[rank] = is_chosen(gc_profile_find_rank(profile, rank))))
            first = rank;
    if (first >= 0)
        gc_rank_table_name(&(struct gc_rank_table){chosen, sizeof *chosen, .ranks = count}, first, phrase.text,
                           sizeof phrase.text);
    free(chosen);
    return phrase;
}

static void note_gaps(struct gc_findings *findings)
{
    const struct gc_profile *profile = findings->profile;
    const struct gc_phrase cut_off = name_ranks(profile, profile->rank_room, is_cut_off);
    const struct gc_phrase unfinished = name_ranks(profile, profile->rank_room, is_unfinished);
    const uint64_t dropped = gc_calls_dropped(findings->all.calls, findings->slices);

    if (!findings->all.calls)
        say(&findings->notes,
            "A program that calls MPI needs --accelerate-mpi, and one that calls NCCL, --accelerate-nccl.");
    if (profile->rank_count < profile->largest_comm && profile->largest_comm <= GC_RANK_LIMIT)
        say(&findings->notes, "Nothing came from %s, so waiting for them counts as transfer.",
            name_ranks(profile, profile->largest_comm, is_missing).text);
    if (*cut_off.text)
        say(&findings->notes, "The job was cut short. The last moments of %s may be missing.", cut_off.text);
    if (*unfinished.text)
        say(&findings->notes, "A call never ended on %s. It counts up to then.", unfinished.text);
    if (profile->lost)
        say(&findings->notes, "%" PRIu64 " events came too fast to be kept or timed, so some waiting is missing.",
            profile->lost);
    if (dropped)
        say(&findings->notes,
            "The trace has dropped %" PRIu64 " of %" PRIu64
            " calls, and keeps each rank's first, last and longest. The totals have all.",
            dropped, findings->all.calls);
}

void gc_findings_advise(struct gc_findings *findings)
{
    judge(findings);
    advise_on_waiting(findings);
    advise_on_small_calls(findings);
    advise_on_routes(findings);
    note_gaps(findings);
}
