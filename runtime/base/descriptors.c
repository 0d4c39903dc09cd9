#include "runtime/base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int reservations;
static bool held[STDERR_FILENO + 1];

/* Reading or writing an O_PATH descriptor fails just as with a closed one. */
void gc_descriptors_reserve(void)
{
    int fd;

    pthread_mutex_lock(&lock);
    reservations++;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        held[fd] = true;
    if (fd >= 0)
        close(fd);
    pthread_mutex_unlock(&lock);
}

void gc_descriptors_release(void)
{
    pthread_mutex_lock(&lock);
    reservations--;
    for (int fd = 0; reservations == 0 && fd <= STDERR_FILENO; fd++) {
        /* Another thread may have put a file of its own there, by dup2. */
        if (held[fd] && fcntl(fd, F_GETFL) & O_PATH)
            close(fd);
        held[fd] = false;
    }
    pthread_mutex_unlock(&lock);
}

int gc_descriptor_lift(int fd)
{
    int lifted, error;

    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    error = errno;
    close(fd);
    errno = error;
    return lifted;
}
