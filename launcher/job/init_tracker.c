#include "launcher/job/init_tracker.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/strings.h"
#include "runtime/base/rank_table.h"

void gc_init_tracker_init(struct gc_init_tracker *init_tracker, const struct gc_hosts *hosts,
                          const struct gc_settings *settings)
{
    *init_tracker = (struct gc_init_tracker){hosts, settings, PTHREAD_MUTEX_INITIALIZER,
                                             .arrived = gc_check_alloc(calloc((size_t)gc_hosts_ranks(hosts), 1))};
}

void gc_init_tracker_free(struct gc_init_tracker *init_tracker)
{
    free(init_tracker->arrived);
}

void gc_init_tracker_record(struct gc_init_tracker *init_tracker, const struct gc_rank_event *event)
{
    pthread_mutex_lock(&init_tracker->lock);
    if (event->kind == GC_EVENT_IN_INIT && !init_tracker->arrived[event->rank]) {
        init_tracker->arrived[event->rank] = true;
        init_tracker->arrivals++;
    }
    init_tracker->over |= event->kind == GC_EVENT_INIT_OVER;
    pthread_mutex_unlock(&init_tracker->lock);
}

static void describe(const struct gc_init_tracker *init_tracker, double seconds, const char *remedy)
{
    const int ranks = gc_hosts_ranks(init_tracker->hosts), first = (int)strnlen(init_tracker->arrived, (size_t)ranks);
    const bool is_alone = init_tracker->arrivals == ranks - 1;
    char absent[GC_MESSAGE_MAX / 2];

    gc_rank_table_name(&(struct gc_rank_table){init_tracker->arrived, 1, .ranks = ranks}, first, absent, sizeof absent);
    gc_set_error("MPI_Init has waited %g s for %s%s%s%s to call it.\n%s", seconds, absent, is_alone ? " (" : "",
                 is_alone ? gc_hosts_host_of(init_tracker->hosts, first)->name : "", is_alone ? ")" : "", remedy);
}

static enum gc_init_state check_limits(struct gc_init_tracker *init_tracker, double waited)
{
    const struct gc_settings *settings = init_tracker->settings;

    if (settings->timeout > 0 && waited >= settings->timeout) {
        describe(init_tracker, settings->timeout, "Check what comes before that call, or raise GPUCOLL_TIMEOUT.");
        return GC_INIT_TIMEOUT;
    }
    if (init_tracker->warned || settings->warn_after <= 0 || waited < settings->warn_after)
        return GC_INIT_WAITING;
    init_tracker->warned = true;
    describe(init_tracker, settings->warn_after, gc_settings_stall_advice(settings));
    return GC_INIT_WARNING;
}

enum gc_init_state gc_init_tracker_check(struct gc_init_tracker *init_tracker, int64_t now_ns)
{
    enum gc_init_state state = GC_INIT_IDLE;

    pthread_mutex_lock(&init_tracker->lock);
    if (!init_tracker->over && init_tracker->arrivals > 0 &&
        init_tracker->arrivals < gc_hosts_ranks(init_tracker->hosts))
        state = check_limits(init_tracker, (double)gc_stopwatch_read(&init_tracker->stopwatch, now_ns) / 1e9);
    pthread_mutex_unlock(&init_tracker->lock);
    return state;
}
