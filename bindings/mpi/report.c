#include "bindings/mpi/report.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MESSAGE_MAX = 4096 };

static _Atomic unsigned long long counts[2][GM_KINDS][GM_PATHS]; /* blocking, and non-blocking */
static _Atomic unsigned long long messages[GM_PATHS];

/* It is read at first use, since a script may set it after it starts. libgpucoll is the one to refuse a bad value. */
static enum gm_log_level log_level(void)
{
    static atomic_int known = -1;
    int level = atomic_load_explicit(&known, memory_order_relaxed);

    if (level < 0) {
        const char *setting = getenv("GPUCOLL_LOG");
        char word[8] = "";

        sscanf(setting ? setting : "", "%7s", word);
        level = strcasecmp(word, "error") == 0                                    ? GM_LOG_ERROR
                : strcasecmp(word, "info") == 0 || strcasecmp(word, "debug") == 0 ? GM_LOG_INFO
                                                                                  : GM_LOG_WARN;
        known = level;
    }
    return (enum gm_log_level)level;
}

void gm_log(enum gm_log_level level, const char *format, ...)
{
    char message[MESSAGE_MAX], *rest = NULL;
    va_list arguments;

    if (level > log_level())
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *line = strtok_r(message, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        fprintf(stderr, "gpucoll: %s\n", line);
}

struct gm_name gm_name_of(enum gm_kind kind, bool is_nonblocking)
{
    const char *blocking = gm_collectives[kind].name + strlen("MPI_");
    struct gm_name name;

    if (is_nonblocking)
        snprintf(name.text, sizeof name.text, "MPI_I%c%s", tolower(blocking[0]), blocking + 1);
    else
        snprintf(name.text, sizeof name.text, "MPI_%s", blocking);
    return name;
}

static void count(_Atomic unsigned long long *counter)
{
    if (log_level() >= GM_LOG_INFO)
        atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

void gm_report_count(enum gm_kind kind, enum gm_path path)
{
    count(&counts[false][kind][path]);
}

void gm_report_count_nonblocking(enum gm_kind kind, enum gm_path path)
{
    count(&counts[true][kind][path]);
}

void gm_report_message(enum gm_path path)
{
    count(&messages[path]);
}

static void report(int rank, const char *what, const unsigned long long calls[GM_PATHS])
{
    char on_device[48] = "";

    if (calls[GM_ON_DEVICE])
        snprintf(on_device, sizeof on_device, " (%llu on the GPU)", calls[GM_ON_DEVICE]);
    gm_log(GM_LOG_INFO, "rank %d: %s: %llu taken%s, %llu passed on", rank, what,
           calls[GM_ON_HOST] + calls[GM_ON_DEVICE], on_device, calls[GM_BY_MPI]);
}

static void report_collective(int rank, enum gm_kind kind, bool is_nonblocking, unsigned long long all[GM_PATHS])
{
    unsigned long long calls[GM_PATHS], any = 0;

    for (int path = 0; path < GM_PATHS; path++) {
        any |= calls[path] = counts[is_nonblocking][kind][path];
        all[path] += calls[path];
    }
    if (any)
        report(rank, gm_name_of(kind, is_nonblocking).text, calls);
}

void gm_report_counts(int rank)
{
    const unsigned long long kept = messages[GM_ON_DEVICE], copied = messages[GM_ON_HOST];
    unsigned long long all[GM_PATHS] = {0};

    for (int kind = 0; kind < GM_KINDS; kind++) {
        report_collective(rank, kind, false, all);
        report_collective(rank, kind, true, all);
    }
    report(rank, "all MPI collectives", all);
    if (kept || copied)
        gm_log(GM_LOG_INFO, "rank %d: device messages sent: %llu on the GPU, %llu through the host", rank, kept,
               copied);
}
