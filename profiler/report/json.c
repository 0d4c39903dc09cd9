/* profile.json. docs/profile.md has the format, and scripts rely on it. */
#include "runtime/base/json.h"

#include <time.h>

#include "profiler/report/findings.h"

enum { VERSION = 1 };

static void write_sentences(struct gc_json *json, const char *key, const struct gc_sentences *sentences)
{
    gc_json_array(json, key);
    for (int i = 0; i < sentences->count; i++)
        gc_json_string(json, NULL, sentences->items[i]);
    gc_json_end(json);
}

static void write_causes(struct gc_json *json, const struct gc_rank *rank)
{
    gc_json_array(json, "waited_for");
    for (const struct gc_cause *cause = rank->causes; cause < rank->causes + GC_CAUSES && cause->rank; cause++) {
        gc_json_object(json, NULL);
        gc_json_number(json, "rank", cause->rank->process.rank);
        gc_json_number(json, "wait_s", gc_seconds(cause->nanoseconds));
        gc_json_end(json);
    }
    gc_json_end(json);
}

static void write_rank(struct gc_json *json, const struct gc_profile *profile, const struct gc_rank_sums *sums)
{
    const struct gc_rank *rank = sums->rank;

    gc_json_object(json, NULL);
    gc_json_number(json, "rank", rank->process.rank);
    gc_json_string(json, "host", rank->process.host);
    gc_json_number(json, "pid", rank->process.pid);
    gc_json_number(json, "calls", (double)sums->calls);
    gc_json_number(json, "waited_s", gc_seconds(sums->wait_ns));
    gc_json_number(json, "transfer_s", gc_seconds(sums->transfer_ns));
    gc_json_number(json, "caused_wait_s", gc_seconds(sums->caused_ns));
    write_causes(json, rank);
    gc_json_array(json, "lateness_s");
    for (int64_t step = 0; step <= (profile->ended_at - profile->began_at) / profile->step_ns; step++)
        gc_json_number(json, NULL, gc_seconds(rank->lateness[step]));
    gc_json_end(json);
    gc_json_end(json);
}

static void write_row(struct gc_json *json, const struct gc_row *row)
{
    const struct gc_share *share = row->sample;

    gc_json_object(json, NULL);
    gc_json_string(json, "communicator", share->comm->declared.name);
    gc_json_number(json, "communicator_number", share->comm->declared.number);
    gc_json_string(json, "members", share->comm->declared.members);
    gc_json_string(json, "collective", share->call);
    gc_json_string(json, "site", share->site->source.line);
    gc_json_string(json, "function", share->site->source.function);
    gc_json_string(json, "file", share->site->source.path);
    gc_json_string(json, "route", share->route);
    gc_json_bool(json, "device", row->traits & GC_ON_DEVICE);
    gc_json_bool(json, "nonblocking", row->traits & GC_ONLY_STARTS);
    gc_json_number(json, "ranks", row->ranks);
    gc_json_number(json, "count", (double)row->count);
    gc_json_number(json, "bytes", (double)row->bytes);
    gc_json_number(json, "total_count", (double)row->total_count);
    gc_json_number(json, "total_bytes", (double)row->total_bytes);
    gc_json_number(json, "wait_s", gc_seconds(row->wait_ns));
    gc_json_number(json, "transfer_s", gc_seconds(row->transfer_ns));
    gc_json_end(json);
}

void gc_write_json(const struct gc_findings *findings, FILE *file)
{
    const struct gc_profile *profile = findings->profile;
    const time_t began = profile->began_on ? profile->began_on : time(NULL);
    struct gc_json json = {.file = file};
    char date[32];

    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&began, &(struct tm){0}));
    gc_json_object(&json, NULL);
    gc_json_number(&json, "version", VERSION);
    gc_json_string(&json, "command", profile->command);
    gc_json_string(&json, "started", date);
    gc_json_number(&json, "duration_s", gc_seconds(profile->ended_at - profile->began_at));
    gc_json_string(&json, "verdict", findings->verdict);
    write_sentences(&json, "remedies", &findings->remedies);
    write_sentences(&json, "notes", &findings->notes);
    gc_json_number(&json, "clock_error_s", gc_seconds(profile->clock_error));
    gc_json_number(&json, "lateness_step_s", gc_seconds(profile->step_ns));
    gc_json_array(&json, "calls");
    for (size_t i = 0; i < findings->row_count; i++)
        write_row(&json, &findings->rows[i]);
    gc_json_end(&json);
    gc_json_array(&json, "ranks");
    for (int i = 0; i < profile->rank_count; i++)
        write_rank(&json, profile, &findings->ranks[i]);
    gc_json_end(&json);
    gc_json_end(&json);
}
