#include "launcher/common/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "runtime/base/host_info.h"

#define EVERYWHERE "GPURUN_SET_"
#define LOCAL_ONLY "GPURUN_HOME_"
#define LAUNCHER_ONLY "GPURUN_LENT_"
#define ORIGIN_HOST "GPURUN_HOST"

static const char *const per_host[] = {"CUDA_VISIBLE_DEVICES", "CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY",
                                       "NCCL_HOSTID"};

enum { PER_HOST_COUNT = sizeof per_host / sizeof *per_host };

static bool is_named(const char *variable, const char *name)
{
    return gc_starts_with(variable, name) && variable[strlen(name)] == '=';
}

const char *gc_rank_variable(const struct gc_strings *given, const char *name)
{
    for (int i = given->count - 1; i >= 0; i--)
        if (is_named(given->items[i], name))
            return given->items[i] + strlen(name) + 1;
    return getenv(name);
}

static bool is_for_every_host(const char *variable)
{
    static const char *const starts[] = {
        "GPUCOLL_", "NCCL_",           "CUDA_",        "OMP_",         "JAX_",
        "XLA_",     "CUPYX_",          "MASTER_ADDR=", "MASTER_PORT=", "TORCHELASTIC_RUN_ID=",
        "PATH=",    "LD_LIBRARY_PATH="};

    for (int i = 0; i < PER_HOST_COUNT; i++)
        if (is_named(variable, per_host[i]))
            return false;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (gc_starts_with(variable, starts[i]))
            return strchr(variable, '=') != NULL;
    return false;
}

/* A copy, since setenv() moves the original. */
static struct gc_strings list_variables(void)
{
    struct gc_strings variables = {0};

    for (char **variable = environ; *variable; variable++)
        gc_strings_add(&variables, "%s", *variable);
    return variables;
}

static void pack(struct gc_strings *exports, const char *variable, bool bare)
{
    const int length = (int)strcspn(variable, "=");
    char *name = gc_format("%s%.*s", bare ? "" : EVERYWHERE, length, variable);
    char *value = gc_escape(variable + length + 1);
    bool listed = false;

    setenv(name, bare ? variable + length + 1 : value, 1);
    for (int i = 0; i < exports->count; i++)
        listed |= strcmp(exports->items[i], name) == 0;
    if (!listed)
        gc_strings_add(exports, "%s", name);
    free(value);
    free(name);
}

void gc_environment_pack(struct gc_strings *exports, const struct gc_strings *given)
{
    struct gc_strings variables = list_variables();

    /* The loader needs our own library path to start gpurun on another host. One from -x is the program's alone. */
    for (int i = 0; i < variables.count; i++)
        if (is_for_every_host(variables.items[i]))
            pack(exports, variables.items[i], is_named(variables.items[i], "LD_LIBRARY_PATH"));
    for (int i = 0; i < given->count; i++)
        pack(exports, given->items[i], false);
    gc_strings_free(&variables);
}

void gc_environment_keep_local(void)
{
    setenv(ORIGIN_HOST, gc_host_name(), 1);
    for (int i = 0; i < PER_HOST_COUNT; i++) {
        const char *value = getenv(per_host[i]);
        char *name = gc_format(LOCAL_ONLY "%s", per_host[i]);
        char *escaped = value ? gc_escape(value) : NULL;

        if (escaped)
            setenv(name, escaped, 1);
        unsetenv(per_host[i]);
        free(escaped);
        free(name);
    }
}

void gc_environment_set_for_launcher(const char *name, const char *value)
{
    char *marker = gc_format(LAUNCHER_ONLY "%s", name);

    if (!getenv(name)) {
        setenv(name, value, 1);
        setenv(marker, "1", 1);
    }
    free(marker);
}

enum action { IGNORE, SET, UNSET };

/* Remove each variable that starts with `prefix`, and act on the one that the rest of its name names. */
static void unpack(const char *prefix, enum action action)
{
    struct gc_strings variables = list_variables();

    for (int i = 0; i < variables.count; i++) {
        char *name = variables.items[i];
        char *equals = strchr(name, '=');

        if (!equals || !gc_starts_with(name, prefix))
            continue;
        *equals = '\0';
        unsetenv(name);
        if (action == UNSET)
            unsetenv(name + strlen(prefix));
        else if (action == SET)
            setenv(name + strlen(prefix), gc_unescape(equals + 1), 1);
    }
    gc_strings_free(&variables);
}

bool gc_environment_is_remote(void)
{
    const char *home = getenv(ORIGIN_HOST);

    return home && strcmp(home, gc_host_name()) != 0;
}

void gc_environment_unpack(void)
{
    unpack(LAUNCHER_ONLY, UNSET);
    unpack(LOCAL_ONLY, gc_environment_is_remote() ? IGNORE : SET);
    unpack(EVERYWHERE, SET);
    unsetenv(ORIGIN_HOST);
}
