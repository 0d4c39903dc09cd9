/* gpucoll-info: what gpucoll finds on this machine, and whether it works. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/info/sections.h"
#include "launcher/info/world.h"
#include "runtime/cuda/gpu.h"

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
    int settings, topology, check;
    struct gc_json *json; /* NULL for text */
};

/* Returns the exit status if there is no more to do, and else -1. */
static int parse(int argc, char **argv, struct options *options)
{
    static struct gc_json document;
    const struct option known[] = {
        {"json", no_argument, NULL, 'j'},
        {"settings", no_argument, &options->settings, 1},
        {"topology", no_argument, &options->topology, 1},
        {"check", no_argument, &options->check, 1},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    int option = 0;

    document.file = stdout;
    while ((option = getopt_long(argc, argv, "h", known, NULL)) == 0 || option == 'j')
        if (option == 'j')
            options->json = &document;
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
    bool passed = true;

    if (machine) {
        next_part(options);
        gc_info_summary(machine, options->json);
    }
    if (machine && *settings->tuning) {
        next_part(options);
        passed = gc_info_tuning(settings->tuning, options->json);
    }
    if (options->settings) {
        next_part(options);
        gc_info_settings(settings, options->json);
    }
    if (!options->topology)
        return passed;
    next_part(options);
    if (gc_info_topology(options->json))
        return passed;
    gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    return false;
}

static bool check(const struct options *options, const struct gc_machine *machine, bool prints)
{
    bool passed = false;

    if (prints)
        next_part(options);
    if (prints && options->json)
        gc_json_object(options->json, "check");
    gc_info_node_diff(machine, options->json);
    passed = gc_info_check(machine, options->json);
    if (prints && options->json)
        gc_json_end(options->json);
    return passed;
}

static gpucoll_status_t join_job(const struct gc_settings *settings)
{
    /* A fault ends the job at once, so each line goes out. Never half of one: Open MPI 5 may move that to stderr. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* A route that hangs must fail the check. */
    if (settings->origin[GC_SETTING_TIMEOUT] == GC_FROM_DEFAULT)
        setenv(gc_setting_table[GC_SETTING_TIMEOUT].name, "120", 1);
    return gc_world_open();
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
    bool prints;

    if (!passed && !options->check) /* the check reports it once for all ranks */
        gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    if (!options->check)
        gc_settings_warn_unknown();
    if (options->check && join_job(&settings) != GPUCOLL_OK) {
        gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
        return false;
    }
    prints = !options->check || gc_world_rank() == 0;
    if (summary || options->check)
        gc_machine_examine(&machine, &settings);
    if (prints && options->json)
        gc_json_object(options->json, NULL);
    if (prints)
        passed &= describe(options, &settings, summary ? &machine : NULL);
    if (options->check)
        passed &= check(options, &machine, prints);
    if (prints && options->json)
        gc_json_end(options->json);
    if (options->check)
        gc_world_close();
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
