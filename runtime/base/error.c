#include "runtime/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[GC_MESSAGE_MAX];
static atomic_int log_level = GC_LOG_WARN;

const char *gpucoll_last_error(void)
{
    return last_error;
}

const char *gpucoll_status_name(gpucoll_status_t status)
{
#define NAME(name) [name] = #name
    static const char *const names[] = {
        NAME(GPUCOLL_OK),           NAME(GPUCOLL_ERR_ARGUMENT), NAME(GPUCOLL_ERR_UNAVAILABLE), NAME(GPUCOLL_ERR_MEMORY),
        NAME(GPUCOLL_ERR_MISMATCH), NAME(GPUCOLL_ERR_PEER),     NAME(GPUCOLL_ERR_TIMEOUT),     NAME(GPUCOLL_ERR_SYSTEM),
    };
#undef NAME
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}

void gc_set_error(const char *format, ...)
{
    char message[GC_MESSAGE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

gpucoll_status_t gc_fail_errno(int error, const char *what)
{
    if (error == ENOMEM || error == ENOSPC || error == EFBIG)
        return gc_fail(GPUCOLL_ERR_MEMORY, "cannot %s: %s.\nFree some memory, or raise the job's limit.", what,
                       strerror(error));
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot %s: %s.", what, strerror(error));
}

void gc_log(enum gc_log_level level, const char *format, ...)
{
    char message[2 * GC_MESSAGE_MAX];
    char lines[3 * GC_MESSAGE_MAX] = "";
    char *rest = NULL;
    size_t used = 0;
    va_list arguments;

    if ((int)level > atomic_load_explicit(&log_level, memory_order_relaxed))
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *line = strtok_r(message, "\n", &rest); line && used < sizeof lines; line = strtok_r(NULL, "\n", &rest))
        used += (size_t)snprintf(lines + used, sizeof lines - used, "gpucoll: %s\n", line);
    fputs(lines, stderr);
}

void gc_log_set_level(enum gc_log_level level)
{
    atomic_store_explicit(&log_level, (int)level, memory_order_relaxed);
}
