#include "launcher/cli/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/cli/habits.h"
#include "launcher/hosts/hostfile.h"
#include "runtime/base/settings.h"

struct option {
    const char *names[3];
    const char *value; /* what the help calls it; NULL for a switch */
    /* A switch has no value. NULL stores the value, or true for a switch, at the offset `field`. */
    gpucoll_status_t (*parse)(struct gc_options *options, const char *value);
    size_t field;
    const char *help;
};

static gpucoll_status_t parse_number(const char *value, int *number, const char *option, const char *unit)
{
    if (!gc_parse_count(value, number) || *number < 1 || *number > GC_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s takes a number of %s from 1 to 1,000,000, not \"%s\".", option, unit,
                       value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_ranks(struct gc_options *options, const char *value)
{
    return parse_number(value, &options->ranks, "-np", "ranks");
}

/* The words are torchrun's. */
static gpucoll_status_t parse_ranks_per_node(struct gc_options *options, const char *value)
{
    if (strcmp(value, "gpu") != 0 && strcmp(value, "auto") != 0)
        return parse_number(value, &options->ranks_per_node, "--ppn", "ranks");
    options->ranks_per_node = GC_RANK_FOR_EACH_GPU;
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_nodes(struct gc_options *options, const char *value)
{
    return parse_number(value, &options->nodes, "--nodes", "hosts");
}

static gpucoll_status_t parse_gpus(struct gc_options *options, const char *value)
{
    options->gpus = strcmp(value, "all") == 0 ? NULL : value;
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_gpus_per_rank(struct gc_options *options, const char *value)
{
    return parse_number(value ? value : "1", &options->gpus_per_rank, "--gpus-per-rank", "GPUs");
}

static gpucoll_status_t parse_master_address(struct gc_options *options, const char *value)
{
    gc_strings_add(&options->variables, "MASTER_ADDR=%s", value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_master_port(struct gc_options *options, const char *value)
{
    int port = 0;

    if (!gc_parse_count(value, &port) || port > UINT16_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--master-port takes a number up to 65535, not \"%s\".", value);
    if (port > 0)
        gc_strings_add(&options->variables, "MASTER_PORT=%d", port);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_nothing(struct gc_options *options, const char *value)
{
    (void)options, (void)value;
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_hosts(struct gc_options *options, const char *value)
{
    return gc_hosts_add_list(&options->hosts, value, "-H");
}

static gpucoll_status_t parse_hostfile(struct gc_options *options, const char *value)
{
    return gc_hosts_add_file(&options->hosts, value);
}

static gpucoll_status_t parse_bind(struct gc_options *options, const char *value)
{
    options->unbound = strcmp(value, "none") == 0;
    if (!options->unbound && strcmp(value, "auto") != 0 && !gc_starts_with(value, "core"))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "--bind takes auto or none, not \"%s\".\nBy default, ranks are bound to cores.", value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_variable(struct gc_options *options, const char *value)
{
    const char *end = value;
    const char *inherited = getenv(value);

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    if (end == value || isdigit((unsigned char)*value) || (*end && *end != '='))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "-x takes NAME or NAME=VALUE, not \"%s\".", value);
    if (*end)
        gc_strings_add(&options->variables, "%s", value);
    else if (inherited)
        gc_strings_add(&options->variables, "%s=%s", value, inherited);
    else
        fprintf(stderr, "gpurun: -x %s passes nothing on, since that variable is not set.\n", value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_backends(struct gc_options *options, const char *value)
{
    struct gc_settings settings = {0};

    if (gc_settings_parse(&settings, GC_SETTING_BACKENDS, value) != GPUCOLL_OK)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--backends: %s", gpucoll_last_error());
    gc_strings_add(&options->variables, "%s=%s", gc_setting_table[GC_SETTING_BACKENDS].name, settings.backends);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_profile(struct gc_options *options, const char *value)
{
    if (!*value || gc_settings_parse(&(struct gc_settings){0}, GC_SETTING_PROFILE, value) != GPUCOLL_OK)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--profile takes the path of a folder, not \"%.64s\".", value);
    gc_strings_add(&options->variables, "%s=%s", gc_setting_table[GC_SETTING_PROFILE].name, value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_timeout(struct gc_options *options, const char *value)
{
    char *end = NULL;

    options->timeout = strtod(value, &end);
    if (end == value || *end || !(options->timeout >= 0 && options->timeout <= 1e9))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--timeout takes seconds, such as 90 or 0.5, not \"%s\".", value);
    return GPUCOLL_OK;
}

static gpucoll_status_t parse_launcher_arg(struct gc_options *options, const char *value)
{
    gc_strings_add(&options->launcher_args, "%s", value);
    return GPUCOLL_OK;
}

#define PARSE(function) function, 0
#define STORE(field) NULL, offsetof(struct gc_options, field)
static const struct option table[] = {
    {{"-np", "-n", "--np"}, "N", PARSE(parse_ranks), "start N ranks (default: one for each GPU, or else core)"},
    {{"--ppn"}, "N", PARSE(parse_ranks_per_node), "start N ranks on each host"},
    {{"--nodes"}, "N", PARSE(parse_nodes), "use the first N hosts, and divide the ranks evenly"},
    {{"--standalone"}, NULL, STORE(standalone), "use this host alone, whatever was allocated"},
    {{"--mpmd"}, NULL, STORE(mpmd), "start several programs: -np 1 A : -np 2 B"},
    {{"-H", "--host"}, "HOST[:SLOTS],...", PARSE(parse_hosts), "fill these hosts in order"},
    {{"--hostfile"}, "FILE", PARSE(parse_hostfile), "fill the hosts in FILE in order"},
    {{"--gpus"}, "LIST|all", PARSE(parse_gpus), "use these of each host's GPUs, in this order"},
    {{"--isolate"}, NULL, PARSE(parse_gpus_per_rank), "show each rank its own GPU alone"},
    {{"--gpus-per-rank"}, "N", PARSE(parse_gpus_per_rank), "give each rank N GPUs, and show it those alone"},
    {{"--bind"}, "auto|none", PARSE(parse_bind), "bind ranks to cores near their GPUs, or not"},
    {{"--oversubscribe"}, NULL, STORE(oversubscribe), "do not warn of more ranks than allocated CPUs"},
    {{"--allow-run-as-root"}, NULL, PARSE(parse_nothing), "no effect: root is always allowed"},
    {{"--master-addr"}, "HOST", PARSE(parse_master_address), "set MASTER_ADDR for the job"},
    {{"--master-port"}, "PORT", PARSE(parse_master_port), "set MASTER_PORT for the job"},
    {{"-x"}, "NAME[=VALUE]", PARSE(parse_variable), "give every rank this variable"},
    {{"--backends"}, "LIST", PARSE(parse_backends), "set GPUCOLL_BACKENDS for the job"},
    {{"--timeout"}, "SECONDS", PARSE(parse_timeout), "end the job after this long, with code 124"},
    {{"--mps"}, NULL, STORE(mps), "run a private MPS daemon on each host"},
    {{"--accelerate-mpi"}, NULL, STORE(accelerate_mpi), "speed up an unchanged program's MPI collectives"},
    {{"--accelerate-nccl"}, NULL, STORE(accelerate_nccl), "serve an unchanged program's NCCL calls"},
    {{"--profile"}, "FOLDER", PARSE(parse_profile), "say who is late and where; write files to FOLDER"},
    {{"--tag-output"}, NULL, STORE(tag_output), "put the rank before each line of output"},
    {{"--launcher"}, "PROGRAM", STORE(launcher), "start ranks with this mpirun or srun, or with none"},
    {{"--launcher-arg"}, "WORD", PARSE(parse_launcher_arg), "pass WORD on to the launcher; may be repeated"},
    {{"--dry-run"}, NULL, STORE(dry_run), "print the placement and the command; start nothing"},
    {{"--json"}, NULL, STORE(json), "with --dry-run: print JSON"},
    {{"--topology"}, "FILE.xml", STORE(topology), "with --dry-run: place on this hwloc topology"},
    {{"--status"}, NULL, STORE(status), "show what each rank of a running job waits for"},
    {{"-h", "--help"}, NULL, STORE(help), "print this help"},
    {{"-V", "--version"}, NULL, STORE(version), "print the version"},
};
#undef STORE
#undef PARSE

enum { OPTION_COUNT = sizeof table / sizeof *table, NAME_COUNT = sizeof table->names / sizeof *table->names };

static const struct option *find_option(const char *word)
{
    word = gc_habits_translate(word);
    for (const struct option *option = table; option < table + OPTION_COUNT; option++)
        for (int i = 0; i < NAME_COUNT && option->names[i]; i++)
            if (gc_option_spells(word, option->names[i]))
                return option;
    return NULL;
}

/* A value may follow an = or, if it is a number, a short name at once, as in -n2. */
static size_t name_length(const char *word)
{
    const size_t letters = strcspn(word, "=0123456789");

    return word[1] != '-' && letters <= strlen("-np") && letters > 1 ? letters : strcspn(word, "=");
}

static gpucoll_status_t apply(struct gc_options *options, const char *name, const char *value, char ***words)
{
    const struct option *option = find_option(name);

    if (!option)
        return gc_habits_refuse(name);
    if (!option->value && value)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s takes no value.", name);
    if (option->value && !value && !**words)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s needs a value: %s %s.", name, name, option->value);
    if (options->program_count > 0 && option->parse != parse_ranks)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s cannot apply to one program alone.\n"
                       "Put it before the first program. For a variable, start this one with env NAME=VALUE.",
                       name);
    if (option->value && !value)
        value = *(*words)++;
    if (option->parse)
        return option->parse(options, value);
    if (option->value)
        *(const char **)((char *)options + option->field) = value;
    else
        *(bool *)((char *)options + option->field) = true;
    return GPUCOLL_OK;
}

/* Take one option and its value from `*words`. */
static gpucoll_status_t parse_option(struct gc_options *options, char ***words)
{
    const char *word = *(*words)++, *rest = word + name_length(word);
    char *name = gc_format("%.*s", (int)(rest - word), word);
    const gpucoll_status_t status = apply(options, name, *rest ? rest + (*rest == '=') : NULL, words);

    if (status && gc_habits_translate(name) != name)
        gc_set_error("%s\n%s is another name for %s.", gpucoll_last_error(), name, gc_habits_translate(name));
    free(name);
    return status;
}

/* Take the options before a program from `*words`, and add the program, whose words may be none. */
static gpucoll_status_t parse_program(struct gc_options *options, char ***words)
{
    while (**words && ***words == '-' && strcmp(**words, "--") != 0) {
        const gpucoll_status_t status = parse_option(options, words);

        if (status != GPUCOLL_OK || options->help || options->version)
            return status;
    }
    options->is_after_dashes = **words && strcmp(**words, "--") == 0;
    *words += options->is_after_dashes;
    options->programs =
        gc_check_alloc(reallocarray(options->programs, (size_t)options->program_count + 1, sizeof *options->programs));
    options->programs[options->program_count++] = (struct gc_program){*words, options->mpmd ? options->ranks : 0};
    return GPUCOLL_OK;
}

/* `words` are those of the first program and all that follow. Each colon among them becomes the end of a program. */
static gpucoll_status_t parse_programs(struct gc_options *options, char **words)
{
    for (int total = 0;;) {
        char **start = words;

        while (*words && strcmp(*words, ":") != 0)
            words++;
        if (!options->ranks || words == start)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "--mpmd: program %d has no %s.\nWrite --mpmd -np 1 A : -np 2 B.",
                           options->program_count, words == start ? "name" : "-np");
        if ((total += options->ranks) > GC_RANKS_MAX)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "the programs have more than 1,000,000 ranks, which is the limit.");
        options->ranks = *words ? 0 : total;
        if (!*words)
            return GPUCOLL_OK;
        *words++ = NULL;
        if (parse_program(options, &words) != GPUCOLL_OK)
            return GPUCOLL_ERR_ARGUMENT;
    }
}

static gpucoll_status_t parse_status(struct gc_options *options, char **words)
{
    if (*words && (words[1] || !gc_parse_count(*words, &options->status_of) || options->status_of < 1))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--status takes one process id or none, not \"%s\".",
                       words[words[1] != NULL]);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_options_parse(struct gc_options *options, char **words)
{
    gpucoll_status_t status;

    *options = (struct gc_options){0};
    status = parse_program(options, &words);
    if (status != GPUCOLL_OK || options->help || options->version)
        return status;
    if (options->standalone && options->hosts.count > 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--standalone means this host alone, so it takes no -H or --hostfile.");
    if (!options->dry_run && (options->json || options->topology))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s needs --dry-run.", options->json ? "--json" : "--topology");
    if (options->status)
        return parse_status(options, words);
    if (!options->dry_run && !*words)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "no program to run.\nTry gpurun -np 2 ./app, or see gpurun --help.");
    return options->mpmd ? parse_programs(options, words) : GPUCOLL_OK;
}

void gc_options_free(struct gc_options *options)
{
    free(options->programs);
    gc_hosts_free(&options->hosts);
    gc_strings_free(&options->variables);
    gc_strings_free(&options->launcher_args);
}

void gc_options_print_help(FILE *file)
{
    enum { HELP_COLUMN = 31 };

    fputs("Usage: gpurun [OPTION...] [--] PROGRAM [ARGS...]\n"
          "       gpurun --status [PID]\n"
          "Start a parallel job, and give each rank its GPU and the cores near it.\n\n",
          file);
    for (const struct option *option = table; option < table + OPTION_COUNT; option++) {
        int width = 0;

        for (int i = 0; i < NAME_COUNT && option->names[i]; i++)
            width += fprintf(file, "%s%s", i ? ", " : "  ", option->names[i]);
        fprintf(file, " %-*s%s\n", HELP_COLUMN - width, option->value ? option->value : "", option->help);
    }
    fputs("\nThe usual names of mpirun, srun and torchrun for these work too.\nThe exit code is that of the first rank "
          "to fail, or 128+N if signal N killed it.\n",
          file);
}
