/* gpucoll-info: what gpucoll finds on this machine, and whether it works. */
#include <errno.h>
#include <getopt.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/info/json.h"
#include "launcher/info/sections.h"
#include "runtime/gpu.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: gpucoll-info [--json] [--settings] [--topology] [--check]\n"
    "Show the driver, the GPUs, NCCL, MPI and the back ends that gpucoll finds, with a remedy for what is missing.\n"
    "\n"
    "  --settings  list every setting, with its value and where that came from\n"
    "  --topology  draw the GPUs, NICs, NUMA nodes and cores as a tree\n"
    "  --check     send checked data down every route, time each, and show where the nodes differ;\n"
    "              start it as `gpurun -np N gpucoll-info --check`\n"
    "  --json      write one JSON document: the summary, and the parts that were asked for\n"
    "  --version   print the version\n"
    "  --help      print this\n"
    "\n"
    "The exit status is 1 if a setting is bad or a check fails, and 2 if the command line is wrong.\n";

struct options {
    int json, settings, topology, check;
};

/* Returns the exit status if there is no more to do, and else -1. */
static int parse(int argc, char **argv, struct options *options)
{
    const struct option known[] = {
        {"json", no_argument, &options->json, 1},
        {"settings", no_argument, &options->settings, 1},
        {"topology", no_argument, &options->topology, 1},
        {"check", no_argument, &options->check, 1},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    int option = 0;

    while ((option = getopt_long(argc, argv, "h", known, NULL)) == 0) {
    }
    if (option == 'h')
        fputs(usage, stdout);
    if (option == 'V')
        printf("gpucoll-info %s\n", gpucoll_version());
    if (option == 'h' || option == 'V')
        return EXIT_SUCCESS;
    if (option == -1 && optind == argc)
        return -1;
    if (option == -1)
        fprintf(stderr, "gpucoll-info: unexpected argument '%s'\n", argv[optind]);
    fprintf(stderr, "%.*s\n", (int)strcspn(usage, "\n"), usage);
    return EXIT_USAGE;
}

void *gc_info_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory) {
        gc_log(GC_LOG_ERROR, "cannot allocate %zu bytes.", bytes);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* A blank line between the parts of the text. */
static void next_part(const struct options *options)
{
    static bool begun;

    if (begun && !options->json)
        putchar('\n');
    begun = true;
}

static bool describe(const struct options *options, const struct gc_settings *settings,
                     const struct gc_machine *machine)
{
    if (machine) {
        next_part(options);
        gc_info_summary(machine, options->json);
    }
    if (options->settings) {
        next_part(options);
        gc_info_settings(settings, options->json);
    }
    if (!options->topology)
        return true;
    next_part(options);
    if (gc_info_topology(options->json))
        return true;
    gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    return false;
}

static bool check(const struct options *options, const struct gc_machine *machine, bool prints)
{
    bool passed = false;

    if (prints)
        next_part(options);
    if (prints && options->json)
        gc_json_open("check", '{');
    gc_info_differences(machine, options->json);
    passed = gc_info_check(machine, options->json);
    if (prints && options->json)
        gc_json_close('}');
    return passed;
}

static int start_mpi(const struct gc_settings *settings)
{
    int level = 0;
    int rank = 0;

    /* A fault ends the job at once, so each line goes out. Never half of one: Open MPI 5 may move that to stderr. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* A route that hangs must fail the check. */
    if (settings->origin[GC_SETTING_TIMEOUT] == GC_FROM_DEFAULT)
        setenv(gc_setting_table[GC_SETTING_TIMEOUT].name, "120", 1);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

/* A device that is not there stops every program, as a value that does not parse does. */
static gpucoll_status_t load_settings(struct gc_settings *settings)
{
    const gpucoll_status_t status = gc_settings_load(settings, NULL);

    if (status != GPUCOLL_OK || gc_gpu_check_device(settings->device) == GPUCOLL_OK)
        return status;
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "GPUCOLL_DEVICE=%d: %s", settings->device, gpucoll_last_error());
}

static bool run(const struct options *options)
{
    static struct gc_machine machine;
    const bool summary = options->json || !(options->settings || options->topology || options->check);
    struct gc_settings settings;
    bool passed = load_settings(&settings) == GPUCOLL_OK;
    bool prints = true;

    if (!passed && !options->check) /* the check reports it once for all ranks */
        gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    if (options->check)
        prints = start_mpi(&settings) == 0;
    else
        gc_settings_warn_unknown();
    if (summary || options->check)
        gc_machine_examine(&machine, &settings);
    if (prints && options->json)
        gc_json_open(NULL, '{');
    if (prints)
        passed &= describe(options, &settings, summary ? &machine : NULL);
    if (options->check)
        passed &= check(options, &machine, prints);
    if (prints && options->json)
        gc_json_close('}');
    if (options->check) {
        MPI_Barrier(MPI_COMM_WORLD); /* the launcher ends every rank once one has failed */
        MPI_Finalize();
    }
    return passed;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    int status = parse(argc, argv, &options);

    if (status < 0)
        status = run(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        gc_log(GC_LOG_ERROR, "cannot write the output: %s.", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
