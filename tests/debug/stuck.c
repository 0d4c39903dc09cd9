/* A program whose main thread is stuck in the way that its first argument names. The second is the room for its stack.
 */
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/debug/probe.h"

static int room;

static void rest(void)
{
    probe_stack(room);
    sleep(600); /* rest */
    _exit(3);
}

static void descend(int depth)
{
    if (depth == 0)
        rest(); /* bottom */
    else
        descend(depth - 1);
}

static int hold_loader(struct dl_phdr_info *binary, size_t size, void *context)
{
    (void)binary, (void)size, (void)context;
    rest();
    return 0;
}

/* malloc_stats() prints with the lock held, and nobody reads this pipe. */
static void hold_malloc(void)
{
    int ends[2];

    if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0)
        exit(2);
    probe_stack(room);
    for (;;)
        malloc_stats();
}

static void refuse_signal(int number)
{
    _exit(number);
}

int main(int count, char **arguments)
{
    sigset_t all;

    room = count > 2 ? (int)strtol(arguments[2], NULL, 10) : 4000;
    sigfillset(&all);
    if (strcmp(arguments[1], "blocked") == 0)
        sigprocmask(SIG_BLOCK, &all, NULL);
    if (strcmp(arguments[1], "handlers") == 0)
        for (int number = SIGRTMIN + 1; number <= SIGRTMAX; number++)
            signal(number, refuse_signal);
    if (strcmp(arguments[1], "loader") == 0)
        dl_iterate_phdr(hold_loader, NULL);
    if (strcmp(arguments[1], "malloc") == 0)
        hold_malloc();
    descend(strcmp(arguments[1], "deep") == 0 ? 1000 : 0); /* main */
}
