#include "tests/suite/check.h"

#include <ctype.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { REPORTS_FOR_A_CASE = 4 };

static char where[128], doing[192];
static _Atomic int failures;

static void on_deadline(int number)
{
    char line[sizeof where + sizeof doing + 64];
    char *end = stpcpy(stpcpy(stpcpy(stpcpy(line, where), ": stuck past the deadline, at or after "), doing), "\n");

    (void)number;
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
    sleep(1); /* for the other ranks to say where they are */
    _exit(EXIT_FAILURE);
}

void check_begin(int rank, const char *name, unsigned seconds)
{
    snprintf(where, sizeof where, "suite: rank %d: %s", rank, name);
    check_doing("its start");
    failures = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_deadline}, NULL);
    alarm(seconds);
}

void check_doing(const char *text)
{
    snprintf(doing, sizeof doing, "%s", text);
}

int check_failures(void)
{
    return failures;
}

__attribute__((format(printf, 3, 0))) static void report(const char *file, int line, const char *format,
                                                         va_list arguments)
{
    char text[2048];

    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "%s: %s:%d: %s\n", where, basename(file), line, text);
}

void fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (failures++ < REPORTS_FOR_A_CASE)
        report(file, line, format, arguments);
    va_end(arguments);
}

void give_up(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(file, line, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void require_ok(gpucoll_status_t status, const char *call, const char *file, int line)
{
    if (status != GPUCOLL_OK)
        give_up(file, line, "%s gives %s: %s", call, gpucoll_status_name(status), gpucoll_last_error());
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool first_line_has(const char *text, const char *word)
{
    const char *end = strchrnul(text, '\n');

    for (const char *at = text; (at = strstr(at, word)) != NULL && at < end; at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
            return true;
    return false;
}

void check_error(gpucoll_status_t status, gpucoll_status_t expected, const char *word, const char *call,
                 const char *file, int line)
{
    const char *message = gpucoll_last_error();

    if (status != expected)
        fail(file, line, "%s gives %s, not %s: %s", call, gpucoll_status_name(status), gpucoll_status_name(expected),
             status ? message : "no error");
    else if (word && !first_line_has(message, word))
        fail(file, line, "the cause of %s does not name \"%s\": %s", call, word, message);
    else if (!strchr(message, '\n'))
        fail(file, line, "the message of %s has no line with a remedy: %s", call, message);
}

void *allocate(size_t bytes)
{
    void *memory = NULL;

    if (posix_memalign(&memory, 256, bytes) != 0)
        GIVE_UP("no memory for %zu bytes", bytes);
    return memory;
}

void sleep_ms(int milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}
