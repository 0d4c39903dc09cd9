/* The screen that a job ends with. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "profiler/report/findings.h"

enum { ROWS_SHOWN = 10, RANKS_SHOWN = 3, NAME_WIDTH = 24, SITE_WIDTH = 28 };

struct widths {
    int name, call, site;
};

static struct gc_phrase amount(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    struct gc_phrase phrase;
    int unit = 0;

    for (; value >= 1000; unit++)
        value /= 1024;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", unit > 0 && value < 99.95, value, units[unit]);
    return phrase;
}

/* It keeps the end of a site, and the start of a name. No character is cut in two, and none breaks the line. */
static struct gc_phrase shorten(const char *text, size_t width, bool keeps_end)
{
    size_t start = 0, end = strlen(text);
    struct gc_phrase phrase;

    if (end > width && keeps_end)
        for (start = end - width + 3; (text[start] & 0xc0) == 0x80;)
            start++;
    else if (end > width)
        for (end = width - 3; end > 0 && (text[end] & 0xc0) == 0x80;)
            end--;
    snprintf(phrase.text, sizeof phrase.text, "%s%.*s%s", start ? "..." : "", (int)(end - start), text + start,
             text[end] ? "..." : "");
    for (char *next = phrase.text; (next = strchr(next, '\n')) != NULL;)
        *next = ' ';
    return phrase;
}

static struct gc_phrase name_of(const struct gc_row *row)
{
    const struct gc_comm_declaration *comm = &row->sample->comm->declared;
    struct gc_phrase phrase = shorten(comm->name, NAME_WIDTH, false);
    const size_t used = strlen(phrase.text);

    if (row->communicators > 1)
        snprintf(phrase.text + used, sizeof phrase.text - used, " (%d)", row->communicators);
    else if (comm->number > 1)
        snprintf(phrase.text + used, sizeof phrase.text - used, " #%d", comm->number);
    return phrase;
}

static struct gc_phrase site_of(const struct gc_row *row)
{
    return shorten(*row->sample->site->source.line ? row->sample->site->source.line : "-", SITE_WIDTH, true);
}

static void widen(int *width, const char *text)
{
    if ((int)strlen(text) > *width)
        *width = (int)strlen(text);
}

static void write_row(const struct gc_row *row, struct widths widths, FILE *file)
{
    char bandwidth[32] = "-";

    if (row->total_bytes && row->transfer_ns && !(row->traits & GC_ONLY_STARTS))
        snprintf(bandwidth, sizeof bandwidth, "%.2f", (double)row->total_bytes / (double)row->transfer_ns);
    fprintf(file, "  %-*s  %-*s  %-*s %9" PRIu64 " %9s %9s %9s %7s\n", widths.name, name_of(row).text, widths.call,
            row->sample->call, widths.site, site_of(row).text, row->count, amount(row->bytes).text,
            gc_duration(row->wait_ns).text, gc_duration(row->transfer_ns).text, bandwidth);
}

static void write_rows(const struct gc_findings *findings, FILE *file)
{
    const size_t shown = findings->merged_count < ROWS_SHOWN ? findings->merged_count : ROWS_SHOWN;
    struct widths widths = {sizeof "communicator" - 1, sizeof "call" - 1, sizeof "site" - 1};

    for (const struct gc_row *row = findings->merged_rows; row < findings->merged_rows + shown; row++) {
        widen(&widths.name, name_of(row).text);
        widen(&widths.call, row->sample->call);
        widen(&widths.site, site_of(row).text);
    }
    fprintf(file, "  %-*s  %-*s  %-*s %9s %9s %9s %9s %7s\n", widths.name, "communicator", widths.call, "call",
            widths.site, "site", "count", "bytes", "waiting", "transfer", "GB/s");
    for (size_t i = 0; i < shown; i++)
        write_row(&findings->merged_rows[i], widths, file);
    if (shown < findings->merged_count)
        fprintf(file, "  and %zu more\n", findings->merged_count - shown);
}

static int compare_guilt(const void *left, const void *right)
{
    const struct gc_rank_sums *a = left, *b = right;

    return (a->caused_ns < b->caused_ns) - (a->caused_ns > b->caused_ns);
}

static void write_late_ranks(const struct gc_findings *findings, FILE *file)
{
    const size_t count = (size_t)findings->profile->rank_count;
    struct gc_rank_sums *sorted =
        memcpy(gc_profile_alloc(count, sizeof *sorted), findings->ranks, count * sizeof *sorted);

    qsort(sorted, count, sizeof *sorted, compare_guilt);
    fprintf(file, "  %9s  %-16s %8s %15s %9s\n", "late rank", "host", "pid", "caused waiting", "waited");
    for (const struct gc_rank_sums *sums = sorted;
         sums < sorted + count && sums < sorted + RANKS_SHOWN && sums->caused_ns; sums++)
        fprintf(file, "  %9d  %-16s %8d %15s %9s\n", sums->rank->process.rank, sums->rank->process.host,
                sums->rank->process.pid, gc_duration(sums->caused_ns).text, gc_duration(sums->wait_ns).text);
    free(sorted);
}

static void write_sentences(const struct gc_sentences *sentences, FILE *file)
{
    for (int i = 0; i < sentences->count; i++)
        fprintf(file, "  %s\n", sentences->items[i]);
}

void gc_write_summary(const struct gc_findings *findings, const char *folder, FILE *file)
{
    const struct gc_profile *profile = findings->profile;

    fprintf(file, "gpucoll: profile of %d rank%s over %s. Times are summed over the ranks.\n", profile->rank_count,
            profile->rank_count == 1 ? "" : "s", gc_duration(profile->ended_at - profile->began_at).text);
    if (findings->merged_count)
        write_rows(findings, file);
    if (findings->all.caused_ns)
        write_late_ranks(findings, file);
    fprintf(file, "  %s\n", findings->verdict);
    write_sentences(&findings->remedies, file);
    write_sentences(&findings->notes, file);
    if (folder)
        fprintf(file, "  See report.html, trace.json and profile.json in %s\n", folder);
}
