#include "launcher/common/exit_status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

void gc_exit_status_set(struct gc_exit_status *exit_status, int code, const char *format, ...)
{
    va_list arguments;

    exit_status->code = code;
    va_start(arguments, format);
    vsnprintf(exit_status->cause, sizeof exit_status->cause, format, arguments);
    va_end(arguments);
}

void gc_exit_status_from_wait(struct gc_exit_status *exit_status, int status)
{
    if (WIFSIGNALED(status))
        gc_exit_status_set(exit_status, GC_EXIT_SIGNAL + WTERMSIG(status), "was killed by signal %d (%s).",
                           WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        gc_exit_status_set(exit_status, WEXITSTATUS(status), "exited with code %d.", WEXITSTATUS(status));
}

void gc_print_error(const char *message)
{
    while (*message) {
        const int length = (int)strcspn(message, "\n");

        fprintf(stderr, "gpurun: %.*s\n", length, message);
        message += length + (message[length] == '\n');
    }
}

int gc_exit_with_error(int code)
{
    gc_print_error(gpucoll_last_error());
    return code;
}

int gc_exit_code_of(gpucoll_status_t status)
{
    return status ? gc_exit_with_error(status == GPUCOLL_ERR_ARGUMENT ? GC_EXIT_USAGE : GC_EXIT_BROKEN) : 0;
}
