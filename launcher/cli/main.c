/*
 * One job is this tree of processes. Only the launcher's part of it crosses hosts.
 *
 *     gpurun (job/supervisor.c) - reaper (job/reaper.c) - mpirun or srun ... gpurun (rank/main.c) - the program
 *
 * With no MPI, job/spawner.c takes the place of mpirun.
 *
 * Includes run one way between the folders: cli, rank, job, hosts, placement, common.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "launcher/cli/dry_run.h"
#include "launcher/cli/habits.h"
#include "launcher/cli/options.h"
#include "launcher/cli/status.h"
#include "launcher/common/defaults.h"
#include "launcher/common/exit_status.h"
#include "launcher/job/job.h"
#include "launcher/job/reaper.h"
#include "launcher/job/spawner.h"
#include "launcher/rank/main.h"
#include "profiler/collector.h"

/* Otherwise the next file to be opened would become a standard stream. */
static void fill_closed_streams(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

static void print_version(void)
{
    const enum gc_mpi_family first = gc_mpi_default_family();

    printf("gpurun (gpucoll) " PACKAGE_VERSION ", for %s", first ? gc_mpi_builds[first].name : "no MPI");
    for (enum gc_mpi_family family = GC_FAMILY_OPENMPI; family <= GC_FAMILY_MPICH; family++)
        if (family != first && gc_mpi_has_plugin(family))
            printf(" and %s", gc_mpi_builds[family].name);
    putchar('\n');
}

static int run_job(struct gc_options *options)
{
    struct gc_job job;
    int code = gc_exit_code_of(gc_job_init(&job, options));

    if (code == 0 && !options->is_after_dashes && job.settings.log >= GC_LOG_WARN)
        gc_habits_warn_of_programs(options->programs->words);
    if (code == 0 && !options->dry_run)
        code = gc_job_run(&job);
    else if (code == 0 && gc_dry_run(&job) != GPUCOLL_OK)
        code = gc_exit_with_error(GC_EXIT_USAGE);
    gc_job_free(&job);
    return code;
}

static int run_rank(char **words)
{
    struct gc_options options = {0};
    struct gc_rank_role role;
    int code;

    words = gc_rank_command_read(&role, words);
    if (words && gc_options_parse(&options, words) == GPUCOLL_OK)
        code = gc_rank_main(&role, &options);
    else
        code = gc_exit_with_error(GC_EXIT_BROKEN);
    gc_options_free(&options);
    return code;
}

int main(int argc, char **argv)
{
    struct gc_options options;
    int code = 0;

    fill_closed_streams();
    if (argc > 1 && strcmp(argv[1], GC_RANK_FLAG) == 0)
        return run_rank(argv + 2);
    if (argc > 1 && strcmp(argv[1], GC_REAPER_FLAG) == 0)
        return gc_reaper_main(argv + 2);
    if (argc > 1 && strcmp(argv[1], GC_SPAWNER_FLAG) == 0)
        return gc_spawner_main(argv + 2);
    if (argc > 1 && strcmp(argv[1], GC_COLLECTOR_FLAG) == 0)
        return gc_collector_main(argv + 2);
    gc_defaults_forget();
    if (gc_options_parse(&options, argv + (argc > 0)) != GPUCOLL_OK) {
        code = gc_exit_with_error(GC_EXIT_USAGE);
    } else if (options.help) {
        gc_options_print_help(stdout);
    } else if (options.version) {
        print_version();
    } else if (options.status) {
        code = gc_status_main(options.status_of);
    } else {
        code = run_job(&options);
    }
    gc_options_free(&options);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "gpurun: cannot write the output: %s.\n", strerror(errno));
        return GC_EXIT_BROKEN;
    }
    return code;
}
