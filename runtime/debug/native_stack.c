/* A thread's stack can be unwound only by that thread, so a signal makes it do so. */
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/wait.h"
#include "runtime/debug/errand.h"
#include "runtime/debug/stack_frames.h"

enum { HOLD_SECONDS = 3 };

static struct gc_native_stack stack;
static _Atomic uint32_t is_written;

/* The frames up to the handler's return address are the signal's own. */
static void keep_frames(void **frames, int count, const void *handler_return)
{
    int i = 0;

    while (i < count && frames[i++] != handler_return)
        continue;
    /* The interrupted instruction is no return address, so it is made to look like one. */
    if (i < count)
        stack.frames[stack.count++] = (char *)frames[i++] + 1;
    while (i < count)
        stack.frames[stack.count++] = frames[i++];
}

static void on_signal(int number)
{
    static void *frames[GC_STACK_DEPTH];
    struct timespec left = {.tv_sec = HOLD_SECONDS};
    const int error = errno;

    (void)number;
    if (!atomic_load(&is_written)) {
        stack.thread = pthread_self();
        keep_frames(frames, backtrace(frames, GC_STACK_DEPTH), __builtin_return_address(0));
        atomic_store(&is_written, true);
        gc_futex_wake(&is_written);
    }
    /* The signal cuts a sleep() short, and the program must not run on before the job ends. */
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    errno = error;
}

/* Programs count from one end or the other, so those in the middle are least likely to be awaited. 0 if none is free.
 */
static int take_signal(void)
{
    const struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    const int count = SIGRTMAX - SIGRTMIN + 1;
    struct sigaction theirs;

    for (int i = 0; i < count; i++) {
        const int number = SIGRTMIN + (count / 2 + i) % count;

        if (sigaction(number, NULL, &theirs) == 0 && theirs.sa_handler == SIG_DFL &&
            sigaction(number, &ours, NULL) == 0)
            return number;
    }
    return 0;
}

const struct gc_native_stack *gc_native_stack_read(int64_t deadline)
{
    void *unused;
    int number;

    /* The first backtrace() loads the unwinder, which a handler must not do. */
    backtrace(&unused, 1);
    if (gc_now() >= deadline)
        return NULL;
    number = take_signal();
    if (!number || syscall(SYS_tgkill, getpid(), getpid(), number) != 0)
        return NULL;
    return gc_await_change(&is_written, false, deadline) ? &stack : NULL;
}
