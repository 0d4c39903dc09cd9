#include "launcher/muster.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/words.h"
#include "runtime/census.h"

void gc_muster_init(struct gc_muster *muster, const struct gc_hosts *hosts, const struct gc_settings *settings)
{
    *muster = (struct gc_muster){hosts, settings, PTHREAD_MUTEX_INITIALIZER,
                                 .arrived = gc_must(calloc((size_t)gc_hosts_ranks(hosts), 1))};
}

void gc_muster_free(struct gc_muster *muster)
{
    free(muster->arrived);
}

void gc_muster_hear(struct gc_muster *muster, const struct gc_note *note)
{
    pthread_mutex_lock(&muster->lock);
    if (note->kind == GC_NOTE_ARRIVED && !muster->arrived[note->rank]) {
        muster->arrived[note->rank] = true;
        muster->arrivals++;
    }
    muster->dismissed |= note->kind == GC_NOTE_DISMISSED;
    pthread_mutex_unlock(&muster->lock);
}

static void describe(const struct gc_muster *muster, double seconds, const char *remedy)
{
    const int ranks = gc_hosts_ranks(muster->hosts), first = (int)strnlen(muster->arrived, (size_t)ranks);
    const struct gc_census census = {muster->arrived, 1, ranks, .hosts = gc_hosts_name_of(muster->hosts, first)};
    char absent[GC_MESSAGE_MAX / 2];

    gc_set_error("MPI_Init has waited %g s for %s to call it.\n%s", seconds,
                 gc_census_name(&census, first, absent, sizeof absent), remedy);
}

static enum gc_muster_finding judge(struct gc_muster *muster, double waited)
{
    const struct gc_settings *settings = muster->settings;

    if (settings->timeout > 0 && waited >= settings->timeout) {
        describe(muster, settings->timeout, "Check what comes before that call, or raise GPUCOLL_TIMEOUT.");
        return GC_MUSTER_TIMEOUT;
    }
    if (muster->warned || settings->warn_after <= 0 || waited < settings->warn_after)
        return GC_MUSTER_WAITING;
    muster->warned = true;
    describe(muster, settings->warn_after, "The job goes on. Set GPUCOLL_TIMEOUT to end a wait like this.");
    return GC_MUSTER_WARNING;
}

enum gc_muster_finding gc_muster_check(struct gc_muster *muster, int64_t now_ns)
{
    enum gc_muster_finding finding = GC_MUSTER_IDLE;

    pthread_mutex_lock(&muster->lock);
    if (!muster->dismissed && muster->arrivals > 0 && muster->arrivals < gc_hosts_ranks(muster->hosts))
        finding = judge(muster, (double)gc_stopwatch_read(&muster->stopwatch, now_ns) / 1e9);
    pthread_mutex_unlock(&muster->lock);
    return finding;
}
