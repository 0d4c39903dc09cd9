/*
 * One job is this tree of processes. Only the launcher's part of it crosses hosts.
 *
 *     gpurun (job.c, supervisor.c) - guard (guard.c) - mpirun or srun ... gpurun (rank.c) - the program
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "launcher/guard.h"
#include "launcher/job.h"
#include "launcher/outcome.h"
#include "launcher/rank.h"
#include "launcher/status.h"

/* Otherwise the next file to be opened would become a standard stream. */
static void fill_closed_streams(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

int main(int argc, char **argv)
{
    struct gc_options options;
    int code = 0;

    fill_closed_streams();
    if (argc > 1 && strcmp(argv[1], GC_RANK_FLAG) == 0)
        return gc_rank_main(argv + 2);
    if (argc > 1 && strcmp(argv[1], GC_GUARD_FLAG) == 0)
        return gc_guard_main(argv + 2);
    if (gc_options_parse(&options, argv + (argc > 0)) != GPUCOLL_OK) {
        gc_complain(gpucoll_last_error());
        code = GC_EXIT_USAGE;
    } else if (options.help) {
        gc_options_print_help(stdout);
    } else if (options.version) {
        puts("gpurun (gpucoll) " PACKAGE_VERSION ", for " GC_MPI_FAMILY);
    } else if (options.status) {
        code = gc_status_main(options.status_of);
    } else {
        code = gc_job_main(&options);
    }
    gc_options_free(&options);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "gpurun: cannot write the output: %s.\n", strerror(errno));
        return GC_EXIT_BROKEN;
    }
    return code;
}
