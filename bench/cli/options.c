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

static const struct flag {
    int key;
    const char *name, *value, *help;
} flags[] = {
    {'b', "minbytes", "SIZE", "the first size, such as 8, 64K or 1G (32M; 16 when comparing)"},
    {'e', "maxbytes", "SIZE", "the last size (32M; 64M when comparing)"},
    {'i', "stepbytes", "SIZE", "add this to each size (1M)"},
    {'f', "stepfactor", "N", "multiply each size by this instead (4 when comparing)"},
    {'n', "iters", "N", "timed calls (20; by --budget when comparing)"},
    {'w', "warmup_iters", "N", "untimed calls before them (5; 1 when comparing)"},
    {'m', "agg_iters", "N", "calls in each iteration, as one group (1)"},
    {'d', "datatype", "TYPE", "int8, uint8 ... uint64, half, bfloat16, float, double or all (float)"},
    {'o', "op", "OP", "sum, prod, max, min, avg or all (sum)"},
    {'r', "root", "RANK", "the root, or all (0)"},
    {'c', "check", "N", "checked calls at each size; 0 checks nothing (1)"},
    {'z', "blocking", "0|1|2", "after each call, 1 waits for it and for all ranks, 2 for it alone (0)"},
    {'a', "average", "0|1|2|3", "report rank 0's time, the mean, the least or the greatest (3)"},
    {'G', "cudagraph", "N", "capture the calls in a CUDA graph, and launch it N times (0)"},
    {'J', "output_file", "FILE", "write the results as JSON too"},
    {'g', "ngpus", "1", "a rank has one GPU"},
    {'t', "nthreads", "1", "a rank has one thread"},
    {HOST, "host", NULL, "use host buffers, even where there is a GPU"},
    {COMPARE, "compare", NULL, "time gpucoll beside its peers"},
    {PEERS, "peers", "LIST", "which: alloc, mpi, nccl, fallback, limit (all that apply), ungrouped, reproducible"},
    {MODES, "modes", "LIST", "how: fresh_input, back_to_back, kernel_between, enqueue"},
    {OVERLAP, "overlap", NULL, "time a handle beside a kernel that is as long as the collective"},
    {BUDGET, "budget", "SECONDS", "about how long to spend on each time that is compared (0.2)"},
    {VERSION, "version", NULL, "print the version"},
    {'h', "help", NULL, "print this"},
};

/* The other flags of nccl-tests. Each is accepted, so that a script runs, with a warning unless it asks for nothing. */
static const struct foreign_flag {
    int key;
    const char *name, *harmless, *instead;
} foreign_flags[] = {
    {'N', "run_cycles", "1", "the sizes are run once"},
    {'p', "parallel_init", "0", "a rank has one thread"},
    {'y', "stream_null", "0", "calls go on a stream of their own"},
    {'T', "timeout", "0", "use gpurun --timeout or GPUCOLL_TIMEOUT"},
    {'C', "report_cputime", "0", "--compare --modes enqueue times the host's part"},
    {'S', "report_timestamps", "0", "rows have no time stamp"},
    {'R', "local_register", "0", "buffers are not registered; --compare times those of gpucoll_alloc"},
    {'x', "cta_policy", "0", "gpucoll passes NCCL no policy"},
    {'D', "device_implementation", "0", "calls are made from the host"},
    {'V', "device_cta_count", "16", "calls are made from the host"},
    {'H', "host_rma_implementation", "0", "calls are ordinary collectives"},
    {'M', "memory", "0", "memory use is not reported"},
    {'u', "unalign", "0", "buffers are aligned"},
    {'I', "per_iter_timing", "0", "iterations are timed together"},
    {'K', "per_iter_skip", "0", "iterations are timed together"},
    {'U', "tuning", "0", "the header names the routes"},
};

/* What the command line gave each, if that is ignored. */
static const char *ignored[BENCH_LENGTH(foreign_flags)];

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
    long value = strtol(text, &end, 10);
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
    const char *names[BENCH_TYPES + 1];
    for (int i = 0; i < BENCH_TYPES; i++) {
        names[i] = bench_types[i].name;
        if (bench_types[i].alias && strcmp(text, bench_types[i].alias) == 0)
            text = names[i];
    }
    return parse_name_or_all(text, names, BENCH_TYPES, index);
}

static bool parse_op(const char *text, int *index)
{
    const char *names[BENCH_OPS + 1];
    for (int i = 0; i < BENCH_OPS; i++)
        names[i] = bench_ops[i].name;
    return parse_name_or_all(text, names, BENCH_OPS, index);
}

static bool parse_collective(const char *text, size_t length)
{
    const char *names[MAX_NAMES];
    int count = 0;
    int index = 0;
    for (; bench_collectives[count].name; count++)
        names[count] = bench_collectives[count].name;
    if (!parse_name(text, length, names, count, &index))
        return false;
    bench_options.collective = &bench_collectives[index];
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
    case 'f':
        return parse_number(text, 1, MAX_NUMBER, &o->step_factor);
    case 'n':
        return parse_number(text, 1, MAX_NUMBER, &o->iterations);
    case 'w':
        return parse_number(text, 0, MAX_NUMBER, &o->warmups);
    case 'm':
        return parse_number(text, 1, MAX_NUMBER, &o->aggregated);
    case 'd':
        return parse_type(text, &o->type);
    case 'o':
        return parse_op(text, &o->op);
    case 'r':
        return parse_number(strcmp(text, "all") == 0 ? "-1" : text, BENCH_ALL, MAX_NUMBER, &o->root);
    case 'c':
        return parse_number(text, 0, MAX_NUMBER, &o->checks);
    case 'z':
        return parse_number(text, 0, 2, &o->blocking);
    case 'a':
        return parse_number(text, BENCH_RANK_0, BENCH_SLOWEST, &o->average);
    case 'G':
        return parse_number(text, 0, MAX_NUMBER, &o->graph_launches);
    case 'g':
    case 't':
        return strcmp(text, "1") == 0 || refuse("a rank has one thread and one GPU. Start more with gpurun -np.");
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

/* Start the message with what is being read, in case it is refused. */
static void blame(int key, const char *text)
{
    problem[0] = '\0';
    for (int i = 0; i < BENCH_LENGTH(flags); i++) {
        if (flags[i].key == key && key < HOST)
            refuse("bad value '%.64s' for -%c (--%s): ", text, key, flags[i].name);
        else if (flags[i].key == key)
            refuse("bad value '%.64s' for --%s: ", text, flags[i].name);
    }
}

static void note_if_foreign(int key, const char *text)
{
    for (int i = 0; i < BENCH_LENGTH(foreign_flags); i++)
        if (foreign_flags[i].key == key)
            ignored[i] = strcmp(text, foreign_flags[i].harmless) == 0 ? NULL : text;
}

void bench_options_warn(FILE *to)
{
    for (int i = 0; i < BENCH_LENGTH(foreign_flags); i++)
        if (ignored[i])
            fprintf(to, "gpucoll-bench: -%c %.64s (--%s) is ignored: %s.\n", foreign_flags[i].key, ignored[i],
                    foreign_flags[i].name, foreign_flags[i].instead);
    if (getenv("NCCL_TESTS_SPLIT") || getenv("NCCL_TESTS_SPLIT_MASK"))
        fputs("gpucoll-bench: NCCL_TESTS_SPLIT and its mask are ignored: all ranks are in one communicator.\n", to);
}

static bool parse_flags(int argc, char **argv)
{
    enum { COUNT = BENCH_LENGTH(flags) + BENCH_LENGTH(foreign_flags) };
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
    for (int i = 0; i < BENCH_LENGTH(foreign_flags); i++) {
        const struct foreign_flag *flag = &foreign_flags[i];
        longs[BENCH_LENGTH(flags) + i] = (struct option){flag->name, required_argument, NULL, flag->key};
        *end++ = (char)flag->key;
        *end++ = ':';
    }
    for (int key; (key = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        blame(key, optarg ? optarg : "");
        if (key == ':')
            return refuse("%s needs a value. See --help.", argv[optind - 1]);
        if (key == '?' && optopt > 0 && optopt < HOST)
            return refuse("unknown flag -%c. See --help.", optopt);
        if (key == '?')
            return refuse("unknown flag %.64s. See --help.", argv[optind - 1]);
        note_if_foreign(key, optarg ? optarg : "");
        if (!parse_flag(key, optarg ? optarg : ""))
            return false;
    }
    problem[0] = '\0';
    return true;
}

/* The length of the collective's name in a command's name such as all_reduce_perf, or 0. */
static int named_length(const char *command)
{
    const char *suffix = strrchr(command, '_');
    return suffix && strcmp(suffix, "_perf") == 0 ? (int)(suffix - command) : 0;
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

static void apply_defaults(struct bench_options *o)
{
    bool comparing = o->compare || o->overlap;
    if (o->collective->source == BENCH_FROM_NOBODY)
        o->min_bytes = o->max_bytes = 0;
    if (o->min_bytes == UNSET)
        o->min_bytes = MIN(comparing ? 16 : 32 * MIB, o->max_bytes);
    if (o->max_bytes == UNSET)
        o->max_bytes = MAX(comparing ? 64 * MIB : 32 * MIB, o->min_bytes);
    if (o->step_factor == 0)
        o->step_factor = comparing && o->step_bytes == UNSET ? 4 : 1;
    if (o->step_bytes == UNSET)
        o->step_bytes = MIB;
    if (o->iterations == 0 && !comparing)
        o->iterations = 20;
    if (o->warmups < 0)
        o->warmups = comparing ? 1 : 5;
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
    if (o->graph_launches && o->modes & (1U << BENCH_ENQUEUE))
        return refuse("a graph launch makes no calls to time. Leave out -G or the mode enqueue.");
    if ((o->peers || o->modes) && !o->compare)
        return refuse("--peers and --modes belong to --compare. Add that.");
    if (o->budget > 0 && !o->compare && !o->overlap)
        return refuse("--budget belongs to --compare and --overlap. Add one, or use -n.");
    if (o->compare && o->overlap)
        return refuse("--compare and --overlap need different MPI thread levels. Run them one at a time.");
    return true;
}

const char *bench_options_parse(int argc, char **argv)
{
    const char *command = basename(argv[0]);
    struct bench_options *o = &bench_options;
    *o = (struct bench_options){.min_bytes = UNSET,
                                .max_bytes = UNSET,
                                .step_bytes = UNSET,
                                .warmups = -1,
                                .aggregated = 1,
                                .checks = 1,
                                .average = named_length(command) ? BENCH_MEAN : BENCH_SLOWEST};
    parse_type("float", &o->type);
    if (!parse_flags(argc, argv))
        return problem;
    if (o->help || o->version)
        return NULL;
    if (!parse_operands(command, argc - optind, argv + optind))
        return problem;
    apply_defaults(o);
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
    fputs("\n\n", to);
    for (const struct flag *flag = flags; flag < flags + BENCH_LENGTH(flags); flag++) {
        int width = flag->key < HOST ? fprintf(to, "  -%c, ", flag->key) : fprintf(to, "      ");
        width += fprintf(to, "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(to, "%*s%s\n", 27 - width, "", flag->help);
    }
    fputs("\nThe exit status is 1 after a wrong result or an error, and 2 after a bad command line.\n", to);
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
