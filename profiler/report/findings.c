#include "profiler/report/findings.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/base/wait.h"

enum { SOURCE_PATIENCE_MS = 20000 }; /* for all binaries together */

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef int share_order(const struct gc_share *a, const struct gc_share *b);

struct gc_phrase gc_duration(int64_t nanoseconds)
{
    static const char *const units[] = {"us", "ms", "s"};
    double amount = (double)nanoseconds / 1e3;
    struct gc_phrase phrase;
    int unit = 0;

    for (; unit < 2 && amount >= 999.5; unit++)
        amount /= 1e3;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s",
             amount >= 99.95 || amount == 0 ? 0
             : amount >= 9.995              ? 1
                                            : 2,
             amount, units[unit]);
    return phrase;
}

/* A compiler may make several calls of one line. */
static int order_by_call(const struct gc_share *a, const struct gc_share *b)
{
    int order = strcmp(a->comm->declared.name, b->comm->declared.name);

    order = order ? order : strcmp(a->call, b->call);
    order = order ? order : strcmp(a->site->source.line, b->site->source.line);
    order = order ? order : strcmp(a->site->source.path, b->site->source.path);
    return order ? order : ORDER(a->totals.traits & GC_ON_DEVICE, b->totals.traits & GC_ON_DEVICE);
}

static int order_by_comm(const struct gc_share *a, const struct gc_share *b)
{
    int order = order_by_call(a, b);

    order = order ? order : ORDER(a->comm->declared.membership, b->comm->declared.membership);
    return order ? order : ORDER(a->comm->declared.number, b->comm->declared.number);
}

static int compare_shares(const void *left, const void *right)
{
    const struct gc_share *a = *(const struct gc_share *const *)left, *b = *(const struct gc_share *const *)right;
    const int order = order_by_comm(a, b);

    return order ? order : ORDER(a->comm->declared.rank, b->comm->declared.rank);
}

static int compare_rows(const void *left, const void *right)
{
    const struct gc_row *a = left, *b = right;
    const int order = ORDER(b->wait_ns + b->transfer_ns, a->wait_ns + a->transfer_ns);

    return order ? order : order_by_comm(a->sample, b->sample);
}

static int64_t transfer_of(const struct gc_share *share)
{
    const int64_t rest = (int64_t)share->totals.nanoseconds + share->unfinished_ns - share->wait_ns;

    return rest > 0 ? rest : 0;
}

/* What a rank has in the row that is being added up. */
struct rank_part {
    const struct gc_row *row;
    uint64_t count, bytes;
};

static void add_share(struct gc_row *row, const struct gc_share *share, struct rank_part *part)
{
    if (part->row != row) {
        *part = (struct rank_part){.row = row};
        row->ranks++;
    }
    part->count += share->totals.count;
    part->bytes += share->totals.bytes;
    row->count = part->count > row->count ? part->count : row->count;
    row->bytes = part->bytes > row->bytes ? part->bytes : row->bytes;
    row->traits |= share->totals.traits;
    row->total_count += share->totals.count;
    row->total_bytes += share->totals.bytes;
    row->adjacent += share->totals.adjacent;
    row->wait_ns += share->wait_ns;
    row->transfer_ns += transfer_of(share);
}

/* `shares` are sorted. Those that `order` finds equal make one row. */
static struct gc_row *make_rows(const struct gc_profile *profile, const struct gc_share **shares, size_t count,
                                share_order *order, size_t *made)
{
    struct gc_row *rows = gc_profile_alloc(count, sizeof *rows);
    struct rank_part *parts = gc_profile_alloc((size_t)profile->rank_room, sizeof *parts);

    *made = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || order(shares[i - 1], shares[i]) != 0)
            rows[(*made)++].sample = shares[i];
        rows[*made - 1].communicators += i == 0 || order_by_comm(shares[i - 1], shares[i]) != 0;
        add_share(&rows[*made - 1], shares[i], &parts[shares[i]->comm->declared.rank]);
    }
    free(parts);
    qsort(rows, *made, sizeof *rows, compare_rows);
    return rows;
}

static void find_rows(struct gc_findings *findings, struct gc_profile *profile)
{
    const struct gc_share **shares = gc_profile_alloc(profile->share_count, sizeof(struct gc_share *));
    const int64_t deadline = gc_now() / 1000000 + SOURCE_PATIENCE_MS;
    size_t count = 0;

    for (struct gc_share *share = profile->shares; share; share = share->next) {
        if (!share->site->is_resolved) {
            const int64_t left = deadline - gc_now() / 1000000;

            gc_place_resolve(&share->site->place, left > 0 ? (int)left : 0, &share->site->source);
            share->site->is_resolved = true;
        }
        if (share->totals.count)
            shares[count++] = share;
    }
    qsort(shares, count, sizeof(struct gc_share *), compare_shares);
    findings->rows = make_rows(profile, shares, count, order_by_comm, &findings->row_count);
    findings->merged_rows = make_rows(profile, shares, count, order_by_call, &findings->merged_count);
    free(shares);
}

static void add_to_sums(struct gc_rank_sums *sums, const struct gc_share *share)
{
    sums->calls += share->totals.count;
    sums->wait_ns += share->wait_ns;
    sums->transfer_ns += transfer_of(share);
    sums->caused_ns += share->caused_ns;
    if (share->caused_ns > (sums->latest_at ? sums->latest_at->caused_ns : 0))
        sums->latest_at = share;
}

static void sum_ranks(struct gc_findings *findings, const struct gc_profile *profile)
{
    struct gc_rank_sums *sums = gc_profile_alloc((size_t)profile->rank_room, sizeof *sums);
    int count = 0;

    for (const struct gc_share *share = profile->shares; share; share = share->next) {
        add_to_sums(&sums[share->comm->declared.rank], share);
        add_to_sums(&findings->all, share);
    }
    for (int rank = 0; rank < profile->rank_room; rank++) {
        if (profile->ranks[rank]) {
            sums[count] = sums[rank];
            sums[count++].rank = profile->ranks[rank];
            findings->slices += (uint64_t)gc_slices_count(&profile->ranks[rank]->slices);
        }
    }
    findings->ranks = sums;
}

void gc_findings_make(struct gc_findings *findings, struct gc_profile *profile)
{
    *findings = (struct gc_findings){.profile = profile};
    gc_profile_reach(profile, profile->ended_at);
    find_rows(findings, profile);
    sum_ranks(findings, profile);
    gc_findings_advise(findings);
}

void gc_findings_free(struct gc_findings *findings)
{
    free(findings->rows);
    free(findings->merged_rows);
    free(findings->ranks);
}
