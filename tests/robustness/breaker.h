/*
 * Makes the library's own allocations, system calls and driver calls fail. The linker sends the first two kinds here,
 * and the mocks ask about the third, so MPI and libuv never see a failure that the library did not ask for.
 */
#ifndef ROBUSTNESS_BREAKER_H
#define ROBUSTNESS_BREAKER_H

#include <stdbool.h>

/*
 * Count calls from 1, and fail call `number`. If `for_good`, that function goes on failing. With 0, none fails, and
 * later numbers stand for the calls that are made now.
 */
void breaker_arm(int number, bool for_good);

/* Returns the number of calls since breaker_arm(). *function is the one that failed, or NULL. */
int breaker_disarm(const char **function);

/* Whatever the count, fail every call of `function`. */
void breaker_forbid(const char *function);

/* Raise SIGKILL in the first call of `function`. */
void breaker_kill_at(const char *function);

/* How many CUDA events have been made and not destroyed. */
int breaker_live_events(void);

#endif
