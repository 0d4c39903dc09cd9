#include "launcher/outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

void gc_outcome_set(struct gc_outcome *outcome, int code, const char *format, ...)
{
    va_list arguments;

    outcome->code = code;
    va_start(arguments, format);
    vsnprintf(outcome->cause, sizeof outcome->cause, format, arguments);
    va_end(arguments);
}

void gc_outcome_from_status(struct gc_outcome *outcome, int status)
{
    if (WIFSIGNALED(status))
        gc_outcome_set(outcome, GC_EXIT_SIGNAL + WTERMSIG(status), "was killed by signal %d (%s).", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    else
        gc_outcome_set(outcome, WEXITSTATUS(status), "exited with code %d.", WEXITSTATUS(status));
}

void gc_complain(const char *message)
{
    while (*message) {
        const int length = (int)strcspn(message, "\n");

        fprintf(stderr, "gpurun: %.*s\n", length, message);
        message += length + (message[length] == '\n');
    }
}
