/* trace.json, in the trace event format that Perfetto reads. A rank is a process there, and each track a thread. */
#include <inttypes.h>

#include "profiler/report/findings.h"
#include "runtime/base/json.h"

/* Microseconds. A decimal fraction keeps a wait exactly within its call. */
static void write_time(FILE *file, const char *key, int64_t nanoseconds)
{
    fprintf(file, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

static void write_string(FILE *file, const char *key, const char *text)
{
    fprintf(file, ",\"%s\":", key);
    gc_json_quote(file, text);
}

static void begin_event(FILE *file, char phase, int rank, uint32_t track, const char *name)
{
    fprintf(file, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u", phase, rank, track);
    write_string(file, "name", name);
}

static void write_name(FILE *file, const char *kind, int rank, uint32_t track, const char *name)
{
    begin_event(file, 'M', rank, track, kind);
    fputs(",\"args\":{\"name\":", file);
    gc_json_quote(file, name);
    fputs("}}", file);
}

/* Perfetto takes a thread's id to be unique in the whole trace, and 0 for none. */
static uint32_t thread_of(int rank, uint32_t track)
{
    return (uint32_t)(rank + 1) * GC_WIRE_TRACKS * 4 + track;
}

static void write_slice(FILE *file, int rank, const struct gc_slice *slice, int64_t origin)
{
    const int64_t start = slice->start > origin ? slice->start - origin : 0;
    const uint32_t thread = thread_of(rank, slice->track);
    const struct gc_share *share = slice->share;
    char name[48] = "waiting";

    begin_event(file, 'X', rank, thread, share->call);
    write_string(file, "cat", share->totals.traits & GC_ON_DEVICE ? "gpu" : "host");
    write_time(file, "ts", start);
    write_time(file, "dur", slice->end - slice->start);
    fprintf(file, ",\"args\":{\"bytes\":%" PRIu64, slice->bytes);
    write_string(file, "communicator", share->comm->declared.name);
    write_string(file, "site", share->site->source.line);
    write_time(file, "wait_us", slice->wait);
    fputs("}}", file);
    if (slice->wait < GC_RESOLUTION_NS)
        return;
    if (slice->cause >= 0)
        snprintf(name, sizeof name, "waiting for rank %d", slice->cause);
    begin_event(file, 'X', rank, thread, name);
    write_string(file, "cat", "wait");
    write_time(file, "ts", start);
    write_time(file, "dur", slice->wait);
    fputc('}', file);
}

static void write_track_name(FILE *file, int rank, const struct gc_slice *slice)
{
    char name[96] = "host";

    if (slice->share->totals.traits & GC_ON_DEVICE)
        snprintf(name, sizeof name, "GPU: %s", slice->share->comm->declared.name);
    write_name(file, "thread_name", rank, thread_of(rank, slice->track), name);
}

static void write_rank(FILE *file, const struct gc_rank_sums *sums, bool is_first, int64_t origin)
{
    const struct gc_process *process = &sums->rank->process;
    const struct gc_slices *slices = &sums->rank->slices;
    const uint64_t dropped = gc_calls_dropped(sums->calls, (uint64_t)gc_slices_count(slices));
    bool is_named[GC_WIRE_TRACKS] = {false};
    char name[128];

    snprintf(name, sizeof name, "rank %d (%s, pid %d)", process->rank, process->host, process->pid);
    fprintf(file, "%s\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%d}}",
            is_first ? "" : ",", process->rank, process->rank);
    write_name(file, "process_name", process->rank, 0, name);
    for (const struct gc_slice *slice = slices->all; slice < slices->all + gc_slices_count(slices); slice++) {
        if (!is_named[slice->track])
            write_track_name(file, process->rank, slice);
        is_named[slice->track] = true;
        write_slice(file, process->rank, slice, origin);
    }
    if (!dropped)
        return;
    snprintf(name, sizeof name, "%" PRIu64 " of %" PRIu64 " calls dropped", dropped, sums->calls);
    begin_event(file, 'i', process->rank, 0, name);
    fprintf(file, ",\"s\":\"p\",\"ts\":0,\"args\":{\"dropped\":%" PRIu64 "}}", dropped);
}

void gc_write_trace(const struct gc_findings *findings, FILE *file)
{
    fprintf(file,
            "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"version\":1,\"calls\":%" PRIu64 ",\"dropped_calls\":%" PRIu64
            "},\"traceEvents\":[",
            findings->all.calls, gc_calls_dropped(findings->all.calls, findings->slices));
    for (int i = 0; i < findings->profile->rank_count; i++)
        write_rank(file, &findings->ranks[i], i == 0, findings->profile->began_at);
    fputs("\n]}\n", file);
}
