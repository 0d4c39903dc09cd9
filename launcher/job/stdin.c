#include "launcher/job/stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "launcher/common/rank_events.h"

enum { CHUNK = 4096, WINDOW = 4 * CHUNK };

/* There is one standard input, and the thread that blocks on it lasts as long as the process. */
static struct {
    int sink;
    bool metered;
    const char *job; /* set where acknowledgements are sent */
    pthread_mutex_t lock;
    pthread_cond_t credited;
    long in_flight;
} input = {.lock = PTHREAD_MUTEX_INITIALIZER, .credited = PTHREAD_COND_INITIALIZER};

void gc_stdin_credit(int bytes)
{
    pthread_mutex_lock(&input.lock);
    input.in_flight -= bytes;
    pthread_cond_signal(&input.credited);
    pthread_mutex_unlock(&input.lock);
}

static void account(ssize_t size)
{
    char text[24];

    if (input.job)
        gc_rank_event_send(input.job,
                           (struct gc_rank_event){GC_EVENT_STDIN_ACK, 0, text, (size_t)sprintf(text, "%zd", size)});
    pthread_mutex_lock(&input.lock);
    input.in_flight += size;
    while (input.metered && input.in_flight >= WINDOW)
        pthread_cond_wait(&input.credited, &input.lock);
    pthread_mutex_unlock(&input.lock);
}

static void *copy_input(void *unused)
{
    char bytes[CHUNK];
    sigset_t stop;

    /* In the background, a read from the terminal then fails with EIO instead of stopping gpurun. */
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    for (;;) {
        const ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);

        if (size < 0 && (errno == EINTR || errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO))))
            poll(NULL, 0, 50);
        else if (size > 0 && gc_write_all(input.sink, bytes, (size_t)size))
            account(size);
        else
            break;
    }
    close(input.sink);
    return unused;
}

static int start_copying(void)
{
    pthread_t thread;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    input.sink = ends[1];
    errno = pthread_create(&thread, NULL, copy_input, NULL);
    if (errno)
        return -1;
    pthread_detach(thread);
    return ends[0];
}

int gc_stdin_open(bool metered)
{
    input.metered = metered;
    return metered || isatty(STDIN_FILENO) ? start_copying() : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}

int gc_stdin_receive(const char *job)
{
    input.job = job;
    return start_copying();
}
