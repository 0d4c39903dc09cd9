#include "tests/nccl/check.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/nccl/api.h"
#include "tests/nccl/job.h"

static const char *_Atomic step = "start";

void fail_at(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAIL %s on rank %d, at %s:%d: %s\n", step, self.first, strrchr(file, '/') + 1, line, text);
    _exit(EXIT_WRONG);
}

void require_nccl(int result, const char *call, const char *file, int line)
{
    if (result != ncclSuccess)
        fail_at(file, line, "%s gives %d (%s): %s", call, result, ncclGetErrorString(result), ncclGetLastError(NULL));
}

static void on_deadline(int signal)
{
    char text[128] = "FAIL at the deadline in ";
    char *end = stpcpy(stpcpy(text + strlen(text), step), "\n");

    (void)signal;
    (void)!write(STDERR_FILENO, text, (size_t)(end - text));
    _exit(EXIT_LATE);
}

void begin_step(const char *name, int seconds)
{
    step = name;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_deadline}, NULL);
    alarm((unsigned)seconds);
}
