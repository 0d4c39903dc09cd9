#include "launcher/job/reaper.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/exit_status.h"
#include "launcher/common/process.h"
#include "launcher/common/strings.h"
#include "launcher/common/tmpdir.h"
#include "launcher/job/mpirun.h"

static bool pass_on(const struct gc_child *launcher, const siginfo_t *info)
{
    /* A second request makes mpirun leave at once, without cleaning up. */
    if (!gc_signal_ends(info->si_signo))
        kill(launcher->pid, info->si_signo);
    else if (!launcher->stopped)
        kill(launcher->pid, SIGTERM);
    return gc_signal_ends(info->si_signo);
}

static bool pass_on_to_hydra(const struct gc_child *launcher, const siginfo_t *info)
{
    if (info->si_signo != SIGUSR2)
        return pass_on(launcher, info);
    kill(launcher->pid, GC_HYDRA_SIGUSR2);
    return false;
}

int gc_reaper_main(char **words)
{
    struct gc_exit_status exit_status = {.code = GC_EXIT_BROKEN};
    struct gc_child launcher = {0};
    const time_t started = time(NULL);
    int parent = 0;
    int kind = 0;
    int error = 0;

    if (!gc_parse_count(words[0], &parent) || !words[1] || !strstr(words[1], "/gpurun.") ||
        !gc_parse_count(words[2], &kind) || !words[3]) {
        gc_print_error(GC_REAPER_FLAG " is for gpurun's own use.");
        return GC_EXIT_USAGE;
    }
    gc_become_subreaper();
    if (getppid() == parent)
        error = gc_child_start(&launcher, words + 3, (int[]){-1, -1, -1});
    if (error) {
        fprintf(stderr, "gpurun: cannot run %s: %s.\n", words[3], strerror(error));
    } else if (launcher.pid) {
        gc_child_wait(&launcher, GC_REAPER_GRACE_MS, kind == GC_HYDRA ? pass_on_to_hydra : pass_on);
        gc_exit_status_from_wait(&exit_status, launcher.status);
    }
    /* Another session may be a shared ssh connection, which is not ours to end. Ranks follow their parents. */
    if (launcher.stopped || exit_status.code != 0) {
        gc_kill_descendants(500, true);
        gc_remove_mpi_segments(started);
    }
    gc_tmpdir_remove(words[1]);
    return exit_status.code;
}
