#include "launcher/job/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "launcher/common/strings.h"

enum { CHUNK = 65536, LINE_MAX_BYTES = 16 << 20 };

struct gc_line {
    char *text; /* the tag, then the line so far; NULL between lines */
    size_t size;
};

static void put(struct gc_output *output, int fd, const char *bytes, size_t size)
{
    int none = 0;

    if (fd == STDERR_FILENO && size > 0)
        output->mid_line = bytes[size - 1] != '\n';
    if (!gc_write_all(fd, bytes, size) && atomic_compare_exchange_strong(&output->write_error, &none, errno))
        output->on_change(output->owner);
}

/* Add to line number `index`, and write it if that ends it. */
static void extend_line(struct gc_output *output, int index, const char *bytes, size_t size)
{
    struct gc_line *line = &output->lines[index];

    if (!line->text) {
        line->text = gc_format("[%d] ", index / 2);
        line->size = strlen(line->text);
    }
    line->text = gc_check_alloc(realloc(line->text, line->size + size + 1));
    memcpy(line->text + line->size, bytes, size);
    line->size += size;
    if (bytes[size - 1] != '\n' && line->size >= LINE_MAX_BYTES)
        line->text[line->size++] = '\n';
    if (line->text[line->size - 1] != '\n')
        return;
    put(output, STDOUT_FILENO + index % 2, line->text, line->size);
    free(line->text);
    line->text = NULL;
}

static void tag_lines(struct gc_output *output, const struct gc_rank_event *event)
{
    const char *const stop = event->text + event->size;

    for (const char *next = event->text; next < stop;) {
        const char *newline = memchr(next, '\n', (size_t)(stop - next));
        const char *end = newline ? newline + 1 : stop;

        extend_line(output, 2 * event->rank + (event->kind == GC_EVENT_ERROR), next, (size_t)(end - next));
        next = end;
    }
}

static void handle(struct gc_output *output, const struct gc_rank_event *event)
{
    if (event->rank < 0 || event->rank >= output->ranks)
        return;
    if (event->kind == GC_EVENT_NONE)
        put(output, STDERR_FILENO, event->text, event->size);
    if (event->kind == GC_EVENT_OUTPUT || event->kind == GC_EVENT_ERROR)
        tag_lines(output, event);
    else
        output->on_event(output->owner, event);
}

/* Returns 0 at the end of the stream. */
static size_t take(const struct gc_output *output, int source, char *bytes, size_t room)
{
    struct pollfd watched[] = {{.fd = source, .events = POLLIN}, {.fd = output->finish[0], .events = POLLIN}};
    ssize_t size;

    while (poll(watched, 2, -1) < 0)
        continue;
    size = watched[0].revents ? read(source, bytes, room) : 0;
    return size > 0 ? (size_t)size : 0;
}

static void close_stream(struct gc_output *output)
{
    output->open_streams--;
    output->on_change(output->owner);
}

static void forward_stdout(void *argument)
{
    struct gc_output *output = argument;
    char bytes[CHUNK];

    for (size_t size; (size = take(output, output->sources[0], bytes, sizeof bytes));)
        put(output, STDOUT_FILENO, bytes, size);
    close_stream(output);
}

static void forward_stderr(void *argument)
{
    struct gc_output *output = argument;
    char bytes[CHUNK];
    size_t held = 0;

    for (size_t size; (size = take(output, output->sources[1], bytes + held, sizeof bytes - held));) {
        struct gc_rank_event event;
        size_t done = 0;

        held += size;
        for (size_t used; (used = gc_rank_event_decode(&event, output->job, bytes + done, held - done)); done += used)
            handle(output, &event);
        held -= done;
        memmove(bytes, bytes + done, held);
    }
    put(output, STDERR_FILENO, bytes, held);
    for (int i = 0; i < 2 * output->ranks; i++)
        if (output->lines[i].text)
            extend_line(output, i, "\n", 1);
    close_stream(output);
}

int gc_output_start(struct gc_output *output, int streams[2])
{
    static const uv_thread_cb bodies[] = {forward_stdout, forward_stderr};

    if (pipe2(output->finish, O_CLOEXEC) != 0)
        return errno;
    output->lines = gc_check_alloc(calloc(2 * (size_t)output->ranks, sizeof *output->lines));
    output->open_streams = 2;
    for (int i = 0; i < 2; i++) {
        int ends[2];

        if (!(i == 0 && output->as_terminal && gc_open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0)
            return errno;
        output->sources[i] = ends[0];
        streams[i] = ends[1];
        if (uv_thread_create(&output->threads[i], bodies[i], output) != 0)
            return EAGAIN;
    }
    return 0;
}

void gc_output_finish(struct gc_output *output)
{
    close(output->finish[1]);
}

void gc_output_free(struct gc_output *output)
{
    for (int i = 0; i < 2; i++) {
        uv_thread_join(&output->threads[i]);
        close(output->sources[i]);
    }
    close(output->finish[0]);
    free(output->lines);
}
