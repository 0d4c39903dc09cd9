/* Seeded calls through the peer kernels and their host code, on a real GPU or the mock. docs/testing.md has its use. */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/draw.h"

enum {
    NEARLY_FULL = GC_IPC_SCRATCH_BYTES / 16, /* the least scratch that a full GPU leaves */
    SMALL_START = 2411520,                   /* what the drop-in starts with */
};

/* All ranks' blocks fit on a GPU at once, and each rank has a hardware queue, in all but the last. */
static const struct job jobs[] = {
    {"2-ranks", 2, 8, SMALL_START, .shares_gpu = false},
    {"3-ranks", 3, 5, SMALL_START, .shares_gpu = true},
    {"4-ranks", 4, 1, NEARLY_FULL, .shares_gpu = true},
    {"5-ranks", 5, 3, NEARLY_FULL, .shares_gpu = false},
    {"7-ranks", 7, 2, SMALL_START, .shares_gpu = false},
    {"8-ranks", 8, 8, SMALL_START, .shares_gpu = true},
    {"gates", 2, 32, GC_IPC_SCRATCH_BYTES, .shares_gpu = true, .has_gates = true},
    {"64-ranks", 64, 8, SMALL_START, .on_request = true},
};

static struct {
    int seed, collectives, seconds;
    const char *image, *memory;
} options = {.seed = 1, .collectives = 100, .seconds = 10};

static void run_job(const struct job *job, bool on_host)
{
    static struct batch batch;
    static struct draw draw;
    const int64_t start = gc_now();
    int late = 0;

    batch.ranks = open_ranks(job, on_host, buffer_bytes_for(job));
    draw = (struct draw){.job = job,
                         .state = (uint64_t)options.seed << 16 | (uint64_t)(job - jobs) << 1 | on_host,
                         .has_slow_polls = on_host};
    while (draw.collectives < options.collectives || draw.groups < LEAST_GROUPS) {
        const struct operation operation = draw_operation(&draw);

        late += operation.late_rank != ON_TIME;
        if (add_operation(&batch, &operation))
            continue;
        run_batch(&batch, options.seconds);
        if (!add_operation(&batch, &operation))
            errx(CANNOT_RUN, "a call does not fit in the buffers");
    }
    run_batch(&batch, options.seconds);
    close_ranks(batch.ranks);
    printf("ok %s in %s memory: %d collectives, %d groups of messages, %d with a late rank, %.2f s\n", job->name,
           on_host ? "host" : "device", draw.collectives, draw.groups, late, (double)(gc_now() - start) * 1e-9);
}

__attribute__((noreturn)) static void refuse_usage(void)
{
    errx(CANNOT_RUN,
         "usage: [--seed N] [--collectives N] [--deadline SECONDS] [--only host|device] [--image PTX] [JOB...]\n"
         "It takes at least %d collectives to pass the wrap of the flags.",
         LEAST_COLLECTIVES);
}

static int number_from(int least)
{
    char *end;
    const long number = strtol(optarg, &end, 10);

    if (end == optarg || *end || number < least || number > INT32_MAX)
        refuse_usage();
    return (int)number;
}

static void parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},     {"collectives", required_argument, NULL, 'c'},
        {"deadline", required_argument, NULL, 'd'}, {"only", required_argument, NULL, 'o'},
        {"image", required_argument, NULL, 'i'},    {0}};

    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 's')
            options.seed = number_from(0);
        else if (option == 'c')
            options.collectives = number_from(LEAST_COLLECTIVES);
        else if (option == 'd')
            options.seconds = number_from(1);
        else if (option == 'o' && (strcmp(optarg, "host") == 0 || strcmp(optarg, "device") == 0))
            options.memory = optarg;
        else if (option == 'i')
            options.image = optarg;
        else
            refuse_usage();
    }
}

static bool is_chosen(const struct job *job, char **patterns)
{
    for (char **pattern = patterns; *pattern; pattern++)
        if (job->on_request ? strcmp(*pattern, job->name) == 0 : fnmatch(*pattern, job->name, 0) == 0)
            return true;
    return !*patterns && !job->on_request;
}

int main(int argc, char **argv)
{
    int count = 0;

    setvbuf(stdout, NULL, _IOLBF, 0);
    parse_options(argc, argv);
    start_gpu(options.image);
    for (const struct job *job = jobs; job < jobs + sizeof jobs / sizeof *jobs; job++) {
        for (int on_host = 1; on_host >= 0 && is_chosen(job, argv + optind); on_host--) {
            if (options.memory && strcmp(options.memory, on_host ? "host" : "device") != 0)
                continue;
            run_job(job, on_host);
            count++;
        }
    }
    if (count == 0)
        errx(CANNOT_RUN, "no job has such a name");
    printf("%d jobs passed with seed %d\n", count, options.seed);
    return 0;
}
