#include "tests/robustness/breaker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <uv.h>

enum { REPEATED = 6, MOST_LISTED = 1024 };

static atomic_bool armed, lasting;
static atomic_int calls, candidates, target, events, repeats[REPEATED];
static atomic_bool polled[2];
static const char *_Atomic broken, *_Atomic wanted, *_Atomic listed[MOST_LISTED];
static const char *forbidden = "", *fatal = "";

/* The calls of helper threads shift the numbers of the rest, so a listed call is taken as the nth of its function. */
static void aim_at(int number)
{
    wanted = number > 0 && number <= MOST_LISTED ? listed[number - 1] : NULL;
    target = wanted ? 0 : number;
    for (int i = 0; wanted && i < number; i++)
        target += listed[i] && strcmp(listed[i], wanted) == 0;
}

void breaker_arm(int number, bool for_good)
{
    calls = candidates = 0;
    aim_at(number);
    lasting = for_good;
    broken = NULL;
    polled[0] = polled[1] = false;
    for (int i = 0; i < REPEATED; i++)
        repeats[i] = 0;
    armed = true;
}

int breaker_disarm(const char **function)
{
    armed = false;
    *function = broken;
    return calls;
}

void breaker_forbid(const char *function)
{
    forbidden = function;
}

void breaker_kill_at(const char *function)
{
    fatal = function;
}

int breaker_live_events(void)
{
    return events;
}

static bool breaks(const char *function)
{
    const char *before = broken, *only = wanted;
    int index;

    if (strcmp(function, fatal) == 0)
        raise(SIGKILL);
    if (strcmp(function, forbidden) == 0)
        return true;
    if (!armed)
        return false;
    index = calls++;
    if (!target && index < MOST_LISTED)
        listed[index] = function;
    if ((only && strcmp(function, only) != 0) || ++candidates != target)
        return lasting && before && strcmp(function, before) == 0;
    broken = function;
    return true;
}

static bool is_repeated(const char *function)
{
    static const char *const functions[REPEATED] = {"cuEventCreate", "ncclAllReduce", "ncclReduceScatter",
                                                    "ncclAllGather", "ncclBroadcast", "ncclReduce"};

    for (int i = 0; i < REPEATED; i++)
        if (strcmp(function, functions[i]) == 0)
            return ++repeats[i] > (i == 0 ? 6 : 2);
    return false;
}

/* That thread polls by the clock, for communicators that were set up long ago. */
static bool is_device_monitor(void)
{
    char name[16] = "";

    pthread_getname_np(pthread_self(), name, sizeof name);
    return strcmp(name, "gpucoll-monitor") == 0;
}

__attribute__((visibility("default"))) bool mock_veto(const char *function)
{
    /* Nothing can be done about a failure to give something back, and the mock would count it as a leak. */
    static const char *const exempt[] = {"Free", "Destroy", "Unregister", "Unload", "Close", "Pop", "Abort"};
    const bool queries = strcmp(function, "cuStreamQuery") == 0;

    if (armed && is_device_monitor())
        return false;
    events -= strncmp(function, "cuEventDestroy", strlen("cuEventDestroy")) == 0;
    for (size_t i = 0; i < sizeof exempt / sizeof *exempt; i++)
        if (strstr(function, exempt[i]))
            return false;
    /* A poll counts once, so that the number of calls does not depend on the load. */
    if ((queries || strcmp(function, "ncclCommGetAsyncError") == 0) && atomic_exchange(&polled[queries], true))
        return false;
    /* Of the thousands of events of a route, and NCCL's hundreds of trial calls, the first few stand for all. */
    if ((!armed || !is_repeated(function)) && breaks(function))
        return true;
    events += strcmp(function, "cuEventCreate") == 0;
    return false;
}

/* local.mk has the same names. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, failure, error, parameters, arguments) \
    type __real_##name parameters;                              \
    type __wrap_##name parameters                               \
    {                                                           \
        if (!breaks(#name))                                     \
            return __real_##name arguments;                     \
        errno = error;                                          \
        return failure;                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(void *, malloc, NULL, ENOMEM, (size_t a), (a))
WRAP(void *, calloc, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(void *, realloc, NULL, ENOMEM, (void *a, size_t b), (a, b))
WRAP(void *, aligned_alloc, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(int, posix_memalign, ENOMEM, 0, (void **a, size_t b, size_t c), (a, b, c))
WRAP(void *, mmap, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
WRAP(int, memfd_create, -1, ENOSYS, (const char *a, unsigned b), (a, b))
WRAP(int, ftruncate, -1, EFBIG, (int a, off_t b), (a, b))
WRAP(int, posix_fallocate, ENOSPC, 0, (int a, off_t b, off_t c), (a, b, c))
WRAP(int, stat, -1, EACCES, (const char *a, struct stat *b), (a, b))
WRAP(int, fstat, -1, ENOMEM, (int a, struct stat *b), (a, b))
WRAP(FILE *, fopen, NULL, EMFILE, (const char *a, const char *b), (a, b))
WRAP(ssize_t, pread, -1, EIO, (int a, void *b, size_t c, off_t d), (a, b, c, d))
WRAP(void *, dlopen, __real_dlopen("/nonexistent", b), ENOENT, (const char *a, int b), (a, b))
WRAP(int, sched_getaffinity, -1, EINVAL, (pid_t a, size_t b, cpu_set_t *c), (a, b, c))
WRAP(int, pthread_create, EAGAIN, 0, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
WRAP(int, socket, -1, EMFILE, (int a, int b, int c), (a, b, c))
WRAP(int, bind, -1, EACCES, (int a, const struct sockaddr *b, socklen_t c), (a, b, c))
WRAP(int, connect, -1, EACCES, (int a, const struct sockaddr *b, socklen_t c), (a, b, c))
WRAP(int, uv_loop_init, UV_EMFILE, 0, (uv_loop_t *a), (a))
WRAP(int, uv_async_init, UV_EMFILE, 0, (uv_loop_t *a, uv_async_t *b, uv_async_cb c), (a, b, c))
WRAP(int, uv_listen, UV_EACCES, 0, (uv_stream_t *a, int b, uv_connection_cb c), (a, b, c))
WRAP(int, uv_random, UV_ENOSYS, 0, (uv_loop_t *a, uv_random_t *b, void *c, size_t d, unsigned e, uv_random_cb f),
     (a, b, c, d, e, f))
/* clang-format on */

int __real_open(const char *path, int flags, ...);

int __wrap_open(const char *path, int flags, ...)
{
    va_list rest;
    mode_t mode;

    va_start(rest, flags);
    mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!breaks("open"))
        return __real_open(path, flags, mode);
    errno = EMFILE;
    return -1;
}
