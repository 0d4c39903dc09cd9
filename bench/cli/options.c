#include "bench/cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/common/job.h"
#include "bench/common/numbers.h"

#define UNSET SIZE_MAX
#define MIB ((size_t)1 << 20)

enum { MAX_NUMBER = 1000000000, MAX_NAMES = 32 };
enum { HOST = 256, COMPARE, OVERLAP, PEERS, MODES, BUDGET, VERSION };

struct bench_options bench_options;

const char *const bench_peer_names[BENCH_PEERS] = {"alloc", "mpi",       "nccl",        "fallback",
                                                   "limit", "ungrouped", "reproducible"};
const char *const bench_mode_names[BENCH_MODES] = {"fresh_input", "back_to_back", "kernel_between", "enqueue"};

#define NUMBER(field, least, most) &bench_options.field, least, most

/* The last, which have no help, are flags of nccl-tests that are accepted so that a script runs, and ignored. */
static const struct flag {
    int key;
    const char *name, *value, *help;
    int *number; /* where its value goes, if that is a whole number */
    int least, most;
} flags[] = {
    {'b', "minbytes", "SIZE", .help = "the first size, such as 8, 64K or 1G (32M; 16 when comparing)"},
    {'e', "maxbytes", "SIZE", .help = "the last size (32M; 64M when comparing)"},
    {'i', "stepbytes", "SIZE", .help = "add this to each size (1M)"},
    {'f', "stepfactor", "N", "above 1, multiply each size by this instead (4 when comparing)",
     NUMBER(step_factor, 0, MAX_NUMBER)},
    {'n', "iters", "N", "timed calls (20; by --budget when comparing)", NUMBER(iterations, 1, MAX_NUMBER)},
    {'w', "warmup_iters", "N", "untimed calls before them (5; 1 as *_perf or when comparing)",
     NUMBER(warmups, 0, MAX_NUMBER)},
    {'m', "agg_iters", "N", "calls in each iteration, as one group (1)", NUMBER(aggregated, 1, MAX_NUMBER)},
    {'N', "run_cycles", "N", "go through the sizes N times; 0 for no end (1)", NUMBER(cycles, 0, MAX_NUMBER)},
    {'d', "datatype", "TYPE",
     .help = "int8 ... uint64, half, bfloat16, float, double, f8e4m3, f8e5m2 or all (float; double for exact sums)"},
    {'o', "op", "OP", .help = "sum, prod, max, min, avg, mulsum or all (sum)"},
    {'r', "root", "RANK", .help = "the root, or all (0)"},
    {'c', "check", "N", "checked calls at each size; 0 checks nothing (1)", NUMBER(checks, 0, MAX_NUMBER)},
    {'z', "blocking", "0..3", "wait for each iteration: 1 with a barrier, 2 without, 3 with an untimed one (0)",
     NUMBER(blocking, 0, BENCH_UNTIMED_BARRIER)},
    {'a', "average", "0..3", "report rank 0's time, the mean, the least or the greatest (3; 1 as *_perf)",
     NUMBER(average, 0, BENCH_SLOWEST)},
    {'G', "cudagraph", "N", "capture the calls in a CUDA graph, and launch it N times (0)",
     NUMBER(graph_launches, 0, MAX_NUMBER)},
    {'g', "ngpus", "N", "ranks in each process, each with a GPU (1)", NUMBER(gpus, 1, BENCH_MAX_THREADS)},
    {'t', "nthreads", "N", "multiplies -g (1)", NUMBER(threads, 1, BENCH_MAX_THREADS)},
    {'p', "parallel_init", "0|1", "no effect: the ranks always start in parallel (0)",
     NUMBER(parallel_init, 0, MAX_NUMBER)},
    {'y', "stream_null", "0|1", "make the calls on the default stream (0)", NUMBER(null_stream, 0, MAX_NUMBER)},
    {'T', "timeout", "SECONDS", "fail if a wait for other ranks lasts this long (GPUCOLL_TIMEOUT)",
     NUMBER(timeout, 0, MAX_NUMBER)},
    {'R', "local_register", "0..2", "1 registers the buffers, and 2 takes them from gpucoll_alloc (0)",
     NUMBER(registration, 0, BENCH_SYMMETRIC)},
    {'u', "unalign", "N", "start the buffers N elements in (0)", NUMBER(unalign, 0, MAX_NUMBER)},
    {'x', "cta_policy", "N", "set NCCL_CTA_POLICY", NUMBER(cta_policy, -1, MAX_NUMBER)},
    {'C', "report_cputime", "0|1", "show the host's time in a call in place of the whole time (0)",
     NUMBER(host_time, 0, MAX_NUMBER)},
    {'S', "report_timestamps", "0|1", "end each row with the date and time (0)", NUMBER(timestamps, 0, MAX_NUMBER)},
    {'I', "per_iter_timing", "0|1", "add statistics of the single iterations (0)",
     NUMBER(per_iteration, 0, MAX_NUMBER)},
    {'K', "per_iter_skip", "N", "leave the first N iterations out of those (0)",
     NUMBER(skipped_iterations, 0, MAX_NUMBER)},
    {'M', "memory", "0|1", "report the GPU memory that the run took (0)", NUMBER(memory_report, 0, MAX_NUMBER)},
    {'J', "output_file", "FILE", .help = "write the results as JSON too"},
    {HOST, "host", .help = "use host buffers, even where there is a GPU"},
    {COMPARE, "compare", .help = "time gpucoll beside its peers"},
    {PEERS, "peers", "LIST",
     .help = "which: alloc, mpi, nccl, fallback, limit (all that apply), ungrouped, reproducible"},
    {MODES, "modes", "LIST", .help = "how: fresh_input, back_to_back, kernel_between, enqueue"},
    {OVERLAP, "overlap", .help = "time a handle beside a kernel that is as long as the collective"},
    {BUDGET, "budget", "SECONDS", .help = "about how long to spend on each time that is compared (0.2)"},
    {VERSION, "version", .help = "print the version"},
    {'h', "help", .help = "print this"},
    {'D', "device_implementation", .value = "N"},
    {'V', "device_cta_count", .value = "N"},
    {'H', "host_rma_implementation", .value = "N"},
    {'U', "tuning", .value = "N"},
};

/* For each flag, its value on the command line, and why that is ignored if it is. */
static const char *given[BENCH_LENGTH(flags)];
static const char *ignored[BENCH_LENGTH(flags)];

/* Those that follow bench_collectives, up to a NULL. */
static const struct bench_collective *const more_collectives[] = {&bench_hypercube, &bench_exact_sum, &bench_exact_dot,
                                                                  NULL};

static char problem[512];

/* Add to the message, and return false. */
BENCH_PRINTF(1, 2) static bool refuse(const char *format, ...)
{
    size_t used = strlen(problem);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem + used, sizeof problem - used, format, arguments);
    va_end(arguments);
    return false;
}

static bool parse_number(const char *text, int least, int most, int *number)
{
    char *end = NULL;
    long value = strtol(text, &end, 0);
    if (end == text || *end || value < least || value > most)
        return refuse("give a whole number from %d to %d.", least, most);
    *number = (int)value;
    return true;
}

static bool is_good(const char *remedy)
{
    return !remedy || refuse("%s", remedy);
}

static bool parse_name(const char *text, size_t length, const char *const *names, int count, int *index)
{
    for (*index = 0; *index < count; ++*index)
        if (strlen(names[*index]) == length && strncmp(names[*index], text, length) == 0)
            return true;
    for (int i = 0; i < count; i++)
        refuse("%s%s%s", i == 0 ? "choose from " : "", names[i], i + 1 < count ? ", " : ".");
    return false;
}

static bool parse_list(const char *text, const char *const *names, int count, unsigned *set)
{
    *set = 0;
    do {
        size_t length = strcspn(text, ",");
        int index = 0;
        if (!parse_name(text, length, names, count, &index))
            return false;
        *set |= 1U << index;
        text += length;
    } while (*text++);
    return true;
}

/* `names` has room for one more. */
static bool parse_name_or_all(const char *text, const char **names, int count, int *index)
{
    names[count] = "all";
    bool known = parse_name(text, strlen(text), names, count + 1, index);
    if (*index == count)
        *index = BENCH_ALL;
    return known;
}

static bool parse_type(const char *text, int *index)
{
    const char *names[BENCH_NAMED_TYPES + 1];
    for (int i = 0; i < BENCH_NAMED_TYPES; i++) {
        names[i] = bench_types[i].name;
        if (bench_types[i].alias && strcmp(text, bench_types[i].alias) == 0)
            text = names[i];
    }
    return parse_name_or_all(text, names, BENCH_NAMED_TYPES, index);
}

static bool parse_op(const char *text, int *index)
{
    const char *names[BENCH_NAMED_OPS + 1];
    for (int i = 0; i < BENCH_NAMED_OPS; i++)
        names[i] = bench_ops[i].name;
    return parse_name_or_all(text, names, BENCH_NAMED_OPS, index);
}

static bool parse_collective(const char *text, size_t length)
{
    const char *names[MAX_NAMES];
    int count = 0;
    int index = 0;
    for (; bench_collectives[count].name; count++)
        names[count] = bench_collectives[count].name;
    int all = count;
    for (; more_collectives[all - count]; all++)
        names[all] = more_collectives[all - count]->name;
    if (!parse_name(text, length, names, all, &index))
        return false;
    bench_options.collective = index < count ? &bench_collectives[index] : more_collectives[index - count];
    return true;
}

static bool parse_flag(int key, const char *text)
{
    struct bench_options *o = &bench_options;
    switch (key) {
    case 'b':
        return is_good(bench_parse_size(text, &o->min_bytes));
    case 'e':
        return is_good(bench_parse_size(text, &o->max_bytes));
    case 'i':
        return is_good(bench_parse_size(text, &o->step_bytes));
    case 'd':
        return parse_type(text, &o->type);
    case 'o':
        return parse_op(text, &o->op);
    case 'r':
        return parse_number(strcmp(text, "all") == 0 ? "-1" : text, BENCH_ALL, MAX_NUMBER, &o->root);
    case PEERS:
        return parse_list(text, bench_peer_names, BENCH_PEERS, &o->peers);
    case MODES:
        return parse_list(text, bench_mode_names, BENCH_MODES, &o->modes);
    case BUDGET:
        return is_good(bench_parse_seconds(text, &o->budget));
    default:
        o->json_path = key == 'J' ? text : o->json_path;
        o->host |= key == HOST;
        o->compare |= key == COMPARE;
        o->overlap |= key == OVERLAP;
        o->version |= key == VERSION;
        o->help |= key == 'h';
        return true;
    }
}

/* The index of a flag that exists. */
static int find_flag(int key)
{
    int i = 0;
    while (flags[i].key != key)
        i++;
    return i;
}

static bool take_flag(int key, const char *text)
{
    const struct flag *flag = &flags[find_flag(key)];
    given[flag - flags] = text;
    if (key < HOST)
        refuse("bad value '%.64s' for -%c (--%s): ", text, key, flag->name);
    else
        refuse("bad value '%.64s' for --%s: ", text, flag->name);
    if (!(flag->number ? parse_number(text, flag->least, flag->most, flag->number) : parse_flag(key, text)))
        return false;
    problem[0] = '\0';
    return true;
}

/* Give each of these flags its `usual` value, and note why if the command line asked for another. */
static void ignore(const char *keys, int usual, const char *reason)
{
    for (; *keys; keys++) {
        int i = find_flag(*keys);
        if (given[i] && !ignored[i] && strtol(given[i], NULL, 0) != usual)
            ignored[i] = reason;
        if (flags[i].number)
            *flags[i].number = usual;
    }
}

static void ignore_what_cannot_apply(const struct bench_options *o)
{
    static const char no_device_api[] = "calls are made from the host";
    static const char only_in_sweep[] = "it does not apply to --compare, --overlap and exact sums";
    ignore("D", 0, no_device_api);
    ignore("V", 16, no_device_api);
    ignore("H", 0, "calls are ordinary collectives");
    ignore("U", 0, "the header names the routes");
    if (!bench_is_sweep()) {
        ignore("N", 1, only_in_sweep);
        ignore("CSIKMR", 0, only_in_sweep);
    }
    if (o->graph_launches)
        ignore("I", 0, "-G launches the iterations together");
    if (o->graph_launches && o->blocking == BENCH_UNTIMED_BARRIER)
        ignore("z", 0, "a graph cannot hold its waits");
    if (!o->per_iteration || o->skipped_iterations >= o->iterations)
        ignore("K", 0, "it needs -I 1, and must be below -n");
}

void bench_options_warn(void)
{
    for (int i = 0; i < BENCH_LENGTH(flags); i++)
        if (ignored[i])
            bench_warn("-%c %.64s (--%s) is ignored: %s.", flags[i].key, given[i], flags[i].name, ignored[i]);
}

static bool parse_flags(int argc, char **argv)
{
    enum { COUNT = BENCH_LENGTH(flags) };
    struct option longs[COUNT + 1] = {{0}};
    char shorts[2 * COUNT + 2] = ":";
    char *end = shorts + 1;
    for (int i = 0; i < BENCH_LENGTH(flags); i++) {
        longs[i] = (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL, flags[i].key};
        if (flags[i].key < HOST)
            *end++ = (char)flags[i].key;
        if (flags[i].key < HOST && flags[i].value)
            *end++ = ':';
    }
    for (int key; (key = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        if (key == ':')
            return refuse("%s needs a value. See --help.", argv[optind - 1]);
        if (key == '?' && optopt > 0 && optopt < HOST)
            return refuse("unknown flag -%c. See --help.", optopt);
        if (key == '?')
            return refuse("unknown flag %.64s. See --help.", argv[optind - 1]);
        if (!take_flag(key, optarg ? optarg : ""))
            return false;
    }
    return true;
}

/* The length of the collective's name in a command's name such as all_reduce_perf or all_reduce_perf_mpi, or 0. */
static int named_length(const char *command)
{
    const char *suffix = strstr(command, "_perf");
    return suffix ? (int)(suffix - command) : 0;
}

static bool parse_operands(const char *command, int count, char **operands)
{
    int length = named_length(command);
    const char *name = length ? command : count ? operands[0] : "";
    int allowed = length ? 0 : 1;
    if (count > allowed)
        return refuse("unexpected argument '%.64s'. %s", operands[allowed],
                      length ? "The command's name gives the collective." : "Name one collective.");
    length = length ? length : (int)strnlen(name, 64);
    if (length)
        refuse("unknown collective '%.*s': ", length, name);
    else
        refuse("name a collective: ");
    if (!parse_collective(name, (size_t)length))
        return false;
    problem[0] = '\0';
    return true;
}

/* They are always compared, and with the plain sum alone. */
static bool adapt_to_exact(struct bench_options *o)
{
    if (!given[find_flag('d')])
        parse_type("double", &o->type);
    if (o->type != BENCH_ALL && !bench_has_exact_sum(&bench_types[o->type]))
        return refuse("exact_sum and exact_dot take -d float, double or all.");
    if (o->op != 0 || o->peers || o->overlap)
        return refuse("-o, --peers and --overlap do not apply to exact_sum and exact_dot. Leave them out.");
    if (bench_ranks_per_process() > 1)
        return refuse("exact_sum and exact_dot need a process for each rank. Use gpurun -np in place of -g and -t.");
    o->compare = true;
    return true;
}

static void apply_defaults(struct bench_options *o)
{
    bool comparing = !bench_is_sweep();
    if (o->collective->source == BENCH_FROM_NOBODY)
        o->min_bytes = o->max_bytes = 0;
    if (o->min_bytes == UNSET)
        o->min_bytes = MIN(comparing ? 16 : 32 * MIB, o->max_bytes);
    if (o->max_bytes == UNSET)
        o->max_bytes = MAX(comparing ? 64 * MIB : 32 * MIB, o->min_bytes);
    if (o->step_factor <= 0)
        o->step_factor = comparing && o->step_factor < 0 && o->step_bytes == UNSET ? 4 : 1;
    if (o->step_bytes == UNSET)
        o->step_bytes = MIB;
    if (o->iterations == 0 && !comparing)
        o->iterations = 20;
    if (o->warmups < 0)
        o->warmups = comparing || o->is_perf ? 1 : 5;
}

static bool is_consistent(const struct bench_options *o)
{
    if (o->min_bytes > o->max_bytes)
        return refuse("-b (%zu bytes) is above -e (%zu bytes). Swap them.", o->min_bytes, o->max_bytes);
    if (o->step_factor == 1 && o->step_bytes == 0 && o->min_bytes < o->max_bytes)
        return refuse("-i 0 would never reach -e. Give a larger step, or use -f.");
    if ((long long)o->iterations * o->aggregated > MAX_NUMBER)
        return refuse("-n times -m is above %d. Use fewer calls.", MAX_NUMBER);
    if (o->graph_launches && o->blocking)
        return refuse("a graph cannot hold the waits of -z. Leave out -z or -G.");
    if (o->graph_launches && o->null_stream)
        return refuse("a graph cannot capture the default stream. Leave out -y or -G.");
    if (bench_ranks_per_process() > BENCH_MAX_THREADS)
        return refuse("-g times -t is above %d. Start more processes instead.", BENCH_MAX_THREADS);
    if (bench_ranks_per_process() > 1 && !bench_is_sweep())
        return refuse("--compare and --overlap need a process for each rank. Use gpurun -np in place of -g and -t.");
    if (o->graph_launches && o->modes & (1U << BENCH_ENQUEUE))
        return refuse("a graph launch makes no calls to time. Leave out -G or the mode enqueue.");
    if ((o->peers || o->modes) && !o->compare)
        return refuse("--peers and --modes belong to --compare. Add that.");
    if (o->budget > 0 && bench_is_sweep())
        return refuse("--budget belongs to --compare and --overlap. Add one, or use -n.");
    if (o->compare && o->overlap)
        return refuse("--compare and --overlap need different MPI thread levels. Run them one at a time.");
    return true;
}

const char *bench_options_parse(int argc, char **argv)
{
    const char *command = basename(argv[0]);
    struct bench_options *o = &bench_options;
    *o = (struct bench_options){.command = command,
                                .is_perf = named_length(command) > 0,
                                .min_bytes = UNSET,
                                .max_bytes = UNSET,
                                .step_bytes = UNSET,
                                .step_factor = -1,
                                .warmups = -1,
                                .gpus = 1,
                                .threads = 1,
                                .cycles = 1,
                                .cta_policy = -1,
                                .aggregated = 1,
                                .checks = 1,
                                .average = named_length(command) ? BENCH_MEAN : BENCH_SLOWEST};
    parse_type("float", &o->type);
    if (!parse_flags(argc, argv))
        return problem;
    if (o->help || o->version)
        return NULL;
    if (!parse_operands(command, argc - optind, argv + optind) || (bench_is_exact(o->collective) && !adapt_to_exact(o)))
        return problem;
    apply_defaults(o);
    ignore_what_cannot_apply(o);
    if (!is_consistent(o))
        return problem;
    if (o->budget == 0)
        o->budget = 0.2;
    return NULL;
}

void bench_options_help(FILE *to)
{
    fputs("Usage: gpurun -np N gpucoll-bench COLLECTIVE [FLAGS]\n\nTime and check one of:", to);
    for (int i = 0; bench_collectives[i].name; i++)
        fprintf(to, "%s %s", i % 9 == 0 ? "\n " : "", bench_collectives[i].name);
    for (int i = 0; more_collectives[i]; i++)
        fprintf(to, "%s %s", i == 1 ? "\n " : "", more_collectives[i]->name);
    fputs("\n\n", to);
    for (const struct flag *flag = flags; flag->help; flag++) {
        int width = flag->key < HOST ? fprintf(to, "  -%c, ", flag->key) : fprintf(to, "      ");
        width += fprintf(to, "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(to, "%*s%s\n", 31 - width, "", flag->help);
    }
    fputs("\nThe exit status is 1 after a wrong result or an error, 2 after a bad command line, and 7 below\n"
          "NCCL_TESTS_MIN_BW. Under the names of nccl-tests, such as all_reduce_perf, a wrong result gives 7 too.\n",
          to);
}

bool bench_is_sweep(void)
{
    return !bench_options.compare && !bench_options.overlap;
}

int bench_ranks_per_process(void)
{
    return bench_options.gpus * bench_options.threads;
}

size_t bench_next_size(size_t bytes)
{
    const struct bench_options *o = &bench_options;
    if (o->step_factor == 1)
        return bytes + MAX(o->step_bytes, 1);
    if (bytes > o->max_bytes / (size_t)o->step_factor)
        return SIZE_MAX;
    return MAX(bytes * (size_t)o->step_factor, 1);
}
