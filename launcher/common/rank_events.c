#include "launcher/common/rank_events.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "runtime/base/host_info.h"

enum { RS = 0x1e, HEAD = 1 + GC_JOB_ID_LENGTH };

static bool skips_waits;

size_t gc_rank_event_encode(char line[GC_EVENT_MAX + 1], const char *job, const struct gc_rank_event *event)
{
    char *end = line + snprintf(line, GC_EVENT_MAX, "%c%s%c%d ", RS, job, event->kind, event->rank);
    size_t taken = 0;

    for (; taken < event->size && end + strlen("\\n\n") <= line + GC_EVENT_MAX; taken++) {
        const char byte = event->text[taken];

        if (byte == '\n' || byte == '\0' || byte == '\\')
            *end++ = '\\';
        *end++ = byte == '\n' ? 'n' : byte == '\0' ? '0' : byte;
    }
    memcpy(end, "\n", sizeof "\n");
    return taken;
}

void gc_rank_events_skip_waits(void)
{
    skips_waits = true;
}

static void wait_until_read(int fd)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};
    int unread = 0;

    if (ioctl(fd, FIONREAD, &unread) == 0 && unread == 0)
        return;
    /* A pipe of one page has room only when it is empty, which spares us the polling. */
    if (fcntl(fd, F_SETPIPE_SZ, 1) < 0 && fcntl(fd, F_GETPIPE_SZ) < 0)
        return;
    while (poll(&room, 1, -1) > 0 && room.revents == POLLOUT && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0)
        usleep(200);
}

void gc_rank_event_send(const char *job, struct gc_rank_event event)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    char line[GC_EVENT_MAX + 1];

    pthread_mutex_lock(&turn);
    do {
        const size_t taken = gc_rank_event_encode(line, job, &event);

        if (!skips_waits)
            wait_until_read(STDERR_FILENO);
        gc_write_all(STDERR_FILENO, line, strlen(line));
        event.text += taken;
        event.size -= taken;
    } while (event.size > 0);
    pthread_mutex_unlock(&turn);
}

void gc_rank_event_send_failure(const char *job, int rank, const struct gc_exit_status *failure)
{
    char text[GC_EVENT_MAX * 3 / 4];

    snprintf(text, sizeof text, "%d %s %.600s", failure->code, gc_host_name(), failure->cause);
    gc_rank_event_send(job, (struct gc_rank_event){GC_EVENT_FAILED, rank, text, strlen(text)});
}

static size_t unescape(char *text, const char *stop)
{
    char *end = text;

    for (const char *next = text; next < stop; next++)
        if (*next == '\\' && next + 1 < stop) {
            next++;
            *end++ = *next == 'n' ? '\n' : *next == '0' ? '\0' : *next;
        } else {
            *end++ = *next;
        }
    *end = '\0';
    return (size_t)(end - text);
}

size_t gc_rank_event_decode(struct gc_rank_event *event, const char *job, char *bytes, size_t size)
{
    const char *next;

    if (size == 0)
        return 0;
    if (*bytes == RS && memcmp(bytes + 1, job, (size < HEAD ? size : HEAD) - 1) == 0) {
        char *stop = memchr(bytes, '\n', size < GC_EVENT_MAX ? size : GC_EVENT_MAX);
        char *space = stop ? memchr(bytes, ' ', (size_t)(stop - bytes)) : NULL;

        if (!stop && size < GC_EVENT_MAX)
            return 0;
        if (space) {
            *event =
                (struct gc_rank_event){(enum gc_rank_event_kind)bytes[HEAD], (int)strtol(bytes + HEAD + 1, NULL, 10),
                                       space + 1, unescape(space + 1, stop)};
            return (size_t)(stop + 1 - bytes);
        }
    }
    next = memchr(bytes + 1, RS, size - 1);
    *event = (struct gc_rank_event){.text = bytes, .size = next ? (size_t)(next - bytes) : size};
    return event->size;
}
