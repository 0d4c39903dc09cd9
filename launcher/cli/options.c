#include "launcher/cli/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/settings.h"

struct option {
    const char *names[3];
    const char *value; /* what the help calls it; NULL for a switch */
    /* NULL stores the value, or true for a switch, at the offset `field`. */
    gpucoll_status_t (*parse)(struct gc_options *options, const char *value);
    size_t field;
    const char *help;
};

static gpucoll_status_t parse_ranks(struct gc_options *options, const char *value)
{
    if (!gc_parse_count(value, &options->ranks) || options->ranks < 1 || options->ranks > GC_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "-np takes a number of ranks from 1 to 1,000,000, not \"%s\".", value);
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
    if (!options->unbound && strcmp(value, "auto") != 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--bind takes auto or none, not \"%s\".", value);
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
    {{"-H", "--host"}, "HOST[:SLOTS],...", PARSE(parse_hosts), "fill these hosts in order"},
    {{"--hostfile"}, "FILE", PARSE(parse_hostfile), "fill the hosts in FILE in order"},
    {{"--gpus"}, "LIST", STORE(gpus), "use these of each host's GPUs, in this order"},
    {{"--isolate"}, NULL, STORE(isolate), "show each rank its own GPU alone"},
    {{"--bind"}, "auto|none", PARSE(parse_bind), "bind ranks to cores near their GPUs, or not"},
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

/* The option that the first `length` bytes of `word` name. */
static const struct option *find_option(const char *word, size_t length)
{
    for (const struct option *option = table; option < table + OPTION_COUNT; option++)
        for (int i = 0; i < NAME_COUNT && option->names[i]; i++) {
            const char *name = option->names[i];

            /* As with mpirun, one dash will do for a long name. */
            if (name[1] == '-' && word[1] != '-')
                name++;
            if (strlen(name) == length && memcmp(name, word, length) == 0)
                return option;
        }
    return NULL;
}

/* Take one option and its value from `*words`. */
static gpucoll_status_t parse_option(struct gc_options *options, char ***words)
{
    const char *word = *(*words)++;
    const int length = (int)strcspn(word, "=");
    const struct option *option = find_option(word, (size_t)length);
    const char *value = word[length] ? word + length + 1 : NULL;

    if (!option)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "unknown option %.*s.\nSee gpurun --help. To hand it to the launcher, write --launcher-arg=%s.",
                       length, word, word);
    if (!option->value) {
        *(bool *)((char *)options + option->field) = true;
        return value ? gc_fail(GPUCOLL_ERR_ARGUMENT, "%.*s takes no value.", length, word) : GPUCOLL_OK;
    }
    if (!value && **words)
        value = *(*words)++;
    if (!value)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s needs a value: %s %s.", word, word, option->value);
    if (option->parse)
        return option->parse(options, value);
    *(const char **)((char *)options + option->field) = value;
    return GPUCOLL_OK;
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
    *options = (struct gc_options){0};
    while (*words && **words == '-' && strcmp(*words, "--") != 0) {
        const gpucoll_status_t status = parse_option(options, &words);

        if (status != GPUCOLL_OK || options->help || options->version)
            return status;
    }
    options->program = *words && strcmp(*words, "--") == 0 ? words + 1 : words;
    if (!options->dry_run && (options->json || options->topology))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s needs --dry-run.", options->json ? "--json" : "--topology");
    if (options->status)
        return parse_status(options, options->program);
    if (!options->dry_run && !*options->program)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "no program to run.\nTry gpurun -np 2 ./app, or see gpurun --help.");
    return GPUCOLL_OK;
}

void gc_options_free(struct gc_options *options)
{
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
    fputs("\nThe exit code is that of the first rank to fail, or 128+N if signal N killed it.\n", file);
}
