/* The start and the end of MPI. */
#include "bindings/mpi/comm.h"
#include "bindings/mpi/extremum.h"
#include "bindings/mpi/quiet.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/stand_in.h"
#include "bindings/mpi/watch.h"
#include "bindings/mpi/wrap.h"

/* MPI may start itself by one of these functions from within the other. */
static int begin(int code)
{
    static bool has_begun;

    if (code == MPI_SUCCESS && !has_begun) {
        has_begun = true;
        gm_types_begin();
        gm_quiet_begin();
        gm_stand_ins_begin();
        gm_sites_begin();
        gm_watches_begin();
        gm_comms_begin();
    }
    return code;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
GM_WRAP(Init, (int *argc, char ***argv), (argc, argv))
{
    return begin(GM_MPI(Init)(argc, argv));
}

GM_WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided), (argc, argv, required, provided))
{
    return begin(GM_MPI(Init_thread)(argc, argv, required, provided));
}

GM_WRAP(Abort, (MPI_Comm comm, int code), (comm, code))
{
    gpucoll_profile_flush();
    return GM_MPI(Abort)(comm, code);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/*
 * The program's MPI_COMM_SELF callbacks may still make collectives, before libgpucoll's callback on one rank and after
 * it on another. So we stop taking them before any runs. What device buffers need lasts until MPI has ended.
 */
static int end(int (*finalize)(void), gpucoll_site_t site)
{
    int started = 0, ended = 0, rank = 0, verdict, code;

    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    if (!started || ended || !gm_comms_close())
        return finalize();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gm_orphans_hand_over();
    gm_watches_close(site);
    gm_pool_destroy(site);
    verdict = gm_watches_end();
    gm_extrema_free();
    gm_layouts_free();
    gm_quiet_end();
    code = finalize();
    gm_requests_free();
    gm_stand_ins_end();
    gm_blocks_free();
    gm_report_counts(rank);
    return verdict == MPI_SUCCESS ? code : verdict;
}

/* Fortran and the program's own wrapper call this name alone, and we must not miss the end. */
GPUCOLL_API int PMPI_Finalize(void)
{
    return end(GM_MPI(Finalize), GM_SITE());
}

GPUCOLL_API int MPI_Finalize(void)
{
    int (*profiler)(void) = GM_PROFILER(MPI_Finalize);

    return end(profiler ? profiler : GM_MPI(Finalize), GM_SITE());
}
