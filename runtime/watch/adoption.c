/* How the ranks of a new communicator introduce their watchdogs to each other. */
#include <string.h>

#include "runtime/process.h"
#include "runtime/wait.h"
#include "runtime/watch/ward.h"

/* Only a communicator that spans hosts opens a port. */
static gpucoll_status_t introduce(const struct gc_team *team, struct gc_ward *ward)
{
    enum { ID, NETWORK, NOT_NETWORK, WORDS };
    uint64_t words[WORDS] = {0};
    struct gc_address own;
    const gpucoll_status_t status = gc_team_agree(team, gc_watchdog_start(&own));

    if (status)
        return status;
    if (team->rank == 0)
        words[ID] = gc_hash(own.name, (int64_t[]){gc_now(), (intptr_t)ward}, 2 * sizeof(int64_t));
    words[NETWORK] = own.network;
    words[NOT_NETWORK] = ~own.network;
    MPI_Allreduce(MPI_IN_PLACE, words, WORDS, MPI_UINT64_T, MPI_BOR, team->mpi);
    if (words[NETWORK] & words[NOT_NETWORK])
        gc_watchdog_open_port(&own);
    ward->watch.id = words[ID];
    ward->watch.addresses = ward->addresses = gc_team_gather(team, &own, sizeof own);
    return ward->addresses ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

struct gc_ward *gc_watchdog_adopt(const struct gc_team *team, struct gc_journal *journal,
                                  const struct gc_vocabulary *vocabulary)
{
    /* Another try would cost as much time, and print the same. */
    static atomic_bool has_failed;
    struct gc_ward *ward;
    gpucoll_status_t status = GPUCOLL_ERR_MEMORY;
    bool unreachable = false;

    if (gc_team_reduce(team, atomic_load(&has_failed), MPI_LOR))
        return NULL;
    ward = gc_team_calloc(team, sizeof *ward);
    if (ward) {
        ward->watch = (struct gc_watch){.rank = team->rank,
                                        .ranks = team->size,
                                        .journal = journal,
                                        .health = team->health,
                                        .vocabulary = vocabulary};
        status = introduce(team, ward);
    }
    if (!status) {
        status = gc_team_agree(team, gc_watchdog_join(ward));
        unreachable = status == GPUCOLL_ERR_SYSTEM;
    }
    if (!status) {
        gc_watchdog_arm(ward);
        return ward;
    }
    atomic_store(&has_failed, true);
    if (team->rank == 0)
        gc_log(GC_LOG_WARN, "going on with no watchdog, so ranks that disagree or never come may go unnamed: %.*s%s",
               (int)strcspn(gpucoll_last_error(), "\n"), gpucoll_last_error(),
               unreachable ? " Allow TCP between the job's hosts." : "");
    gc_watchdog_release(ward);
    return NULL;
}
