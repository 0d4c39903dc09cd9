#include <unistd.h>

#include "tests/debug/probe.h"

static volatile int calls;

static inline __attribute__((always_inline)) void inlined(void)
{
    probe_site(); /* inlined */
    calls++;
}

__attribute__((noinline)) void solve(void)
{
    probe_site(); /* solve */
    inlined();
}

/* The argument is a file to delete first. */
int main(int count, char **arguments)
{
    if ((count > 1 && unlink(arguments[1]) != 0) || chdir("/") != 0)
        return 1;
    solve();
    return 0;
}
