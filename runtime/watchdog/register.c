/* How the ranks of a new communicator tell each other where their watchdogs listen. */
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"
#include "runtime/watchdog/thread.h"

/* Only a communicator that spans hosts opens a port. */
static gpucoll_status_t introduce(const struct gc_team *team, struct gc_comm_entry *entry)
{
    enum { ID, NETWORK, NOT_NETWORK };
    uint64_t words[GC_TEAM_WORDS] = {0};
    struct gc_address own;
    const gpucoll_status_t status = gc_team_agree(team, gc_watchdog_start(&own));

    if (status)
        return status;
    if (team->rank == 0)
        words[ID] = gc_hash(own.name, (int64_t[]){gc_now(), (intptr_t)entry}, 2 * sizeof(int64_t));
    words[NETWORK] = own.network;
    words[NOT_NETWORK] = ~own.network;
    gc_team_combine(team, words, GC_TEAM_OR);
    if (words[NETWORK] & words[NOT_NETWORK])
        gc_watchdog_open_port(&own);
    entry->monitor.id = entry->monitor.family = words[ID] << 1;
    entry->monitor.addresses = entry->addresses = gc_team_gather(team, &own, sizeof own);
    return entry->addresses ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

struct gc_comm_entry *gc_watchdog_register(const struct gc_team *team, struct gc_journal *journal,
                                           const struct gc_call_formatter *formatter)
{
    /* Another try would cost as much time, and print the same. Only a shortage of memory may pass. */
    static atomic_bool has_failed;
    struct gc_comm_entry *entry;
    gpucoll_status_t status = GPUCOLL_ERR_MEMORY;
    bool unreachable = false;

    if (gc_team_any(team, atomic_load(&has_failed)))
        return NULL;
    entry = gc_team_calloc(team, sizeof *entry);
    if (entry) {
        entry->monitor = (struct gc_monitor){
            .rank = team->rank, .ranks = team->size, .journal = journal, .fault = team->fault, .formatter = formatter};
        status = introduce(team, entry);
    }
    if (!status) {
        status = gc_team_agree(team, gc_watchdog_join(entry));
        unreachable = status == GPUCOLL_ERR_SYSTEM;
    }
    if (!status) {
        gc_watchdog_arm(entry);
        return entry;
    }
    if (status != GPUCOLL_ERR_MEMORY && !atomic_load(&team->fault->status))
        atomic_store(&has_failed, true);
    if (team->rank == 0 && !atomic_load(&team->fault->status))
        gc_log(GC_LOG_WARN, "going on with no watchdog, so ranks that disagree or never come may go unnamed: %.*s%s",
               (int)strcspn(gpucoll_last_error(), "\n"), gpucoll_last_error(),
               unreachable ? " Allow TCP between the job's hosts." : "");
    gc_watchdog_release(entry);
    return NULL;
}
