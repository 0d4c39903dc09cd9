#include "launcher/common/defaults.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/strings.h"

/* NAME=VALUE for each, with the value escaped and a comma after it. */
#define RECORD "_GPURUN_DEFAULTS"

bool gc_is_set(const char *name)
{
    const char *value = getenv(name);

    return value && *value;
}

static void record(const char *name, const char *value)
{
    const char *before = getenv(RECORD);
    char *escaped = gc_escape(value);
    char *list = gc_format("%s%s=%s,", before ? before : "", name, escaped);

    setenv(RECORD, list, 1);
    free(list);
    free(escaped);
}

void gc_default_set(const char *name, const char *format, ...)
{
    va_list arguments;
    char *value = NULL;

    if (gc_is_set(name))
        return;
    va_start(arguments, format);
    if (vasprintf(&value, format, arguments) < 0)
        gc_check_alloc(NULL);
    va_end(arguments);
    setenv(name, value, 1);
    record(name, value);
    free(value);
}

static bool holds(const char *name, const char *value)
{
    const char *present = getenv(name);

    return present && strcmp(present, value) == 0;
}

/* torchrun's agent serves that port itself. Our job has no agent, so its rank 0 must start the server. */
static void forget_torchrun(void)
{
    if (holds("TORCHELASTIC_USE_AGENT_STORE", "True")) {
        unsetenv("MASTER_ADDR");
        unsetenv("MASTER_PORT");
        unsetenv("TORCHELASTIC_RUN_ID");
    }
    unsetenv("TORCHELASTIC_USE_AGENT_STORE");
}

void gc_defaults_forget(void)
{
    const char *list = getenv(RECORD);
    struct gc_strings entries = {0};

    gc_strings_split(&entries, list ? list : "");
    for (int i = 0; i < entries.count; i++) {
        char *value = entries.items[i];
        const char *name = strsep(&value, "=");

        if (value && holds(name, gc_unescape(value)))
            unsetenv(name);
    }
    gc_strings_free(&entries);
    unsetenv(RECORD);
    forget_torchrun();
}
