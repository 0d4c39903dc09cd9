#include "launcher/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/process.h"
#include "launcher/words.h"

enum { CHUNK = 65536, LINE_MAX_BYTES = 16 << 20 };

struct gc_line {
    char *text; /* the tag, then the line so far; NULL between lines */
    size_t size;
};

static void put(struct gc_relay *relay, int fd, const char *bytes, size_t size)
{
    int none = 0;

    if (fd == STDERR_FILENO && size > 0)
        relay->mid_line = bytes[size - 1] != '\n';
    if (!gc_write_all(fd, bytes, size) && atomic_compare_exchange_strong(&relay->write_error, &none, errno))
        relay->on_change(relay->owner);
}

/* Add to line number `index`, and write it if that ends it. */
static void extend_line(struct gc_relay *relay, int index, const char *bytes, size_t size)
{
    struct gc_line *line = &relay->lines[index];

    if (!line->text) {
        line->text = gc_format("[%d] ", index / 2);
        line->size = strlen(line->text);
    }
    line->text = gc_must(realloc(line->text, line->size + size + 1));
    memcpy(line->text + line->size, bytes, size);
    line->size += size;
    if (bytes[size - 1] != '\n' && line->size >= LINE_MAX_BYTES)
        line->text[line->size++] = '\n';
    if (line->text[line->size - 1] != '\n')
        return;
    put(relay, STDOUT_FILENO + index % 2, line->text, line->size);
    free(line->text);
    line->text = NULL;
}

static void tag_lines(struct gc_relay *relay, const struct gc_note *note)
{
    const char *const stop = note->text + note->size;

    for (const char *next = note->text; next < stop;) {
        const char *newline = memchr(next, '\n', (size_t)(stop - next));
        const char *end = newline ? newline + 1 : stop;

        extend_line(relay, 2 * note->rank + (note->kind == GC_NOTE_ERROR), next, (size_t)(end - next));
        next = end;
    }
}

static void handle(struct gc_relay *relay, const struct gc_note *note)
{
    if (note->rank < 0 || note->rank >= relay->ranks)
        return;
    if (note->kind == GC_NOTE_NONE)
        put(relay, STDERR_FILENO, note->text, note->size);
    if (note->kind == GC_NOTE_OUTPUT || note->kind == GC_NOTE_ERROR)
        tag_lines(relay, note);
    else
        relay->on_note(relay->owner, note);
}

/* Returns 0 at the end of the stream. */
static size_t take(const struct gc_relay *relay, int source, char *bytes, size_t room)
{
    struct pollfd watched[] = {{.fd = source, .events = POLLIN}, {.fd = relay->finish[0], .events = POLLIN}};
    ssize_t size;

    while (poll(watched, 2, -1) < 0)
        continue;
    size = watched[0].revents ? read(source, bytes, room) : 0;
    return size > 0 ? (size_t)size : 0;
}

static void close_stream(struct gc_relay *relay)
{
    relay->open_streams--;
    relay->on_change(relay->owner);
}

static void relay_output(void *argument)
{
    struct gc_relay *relay = argument;
    char bytes[CHUNK];

    for (size_t size; (size = take(relay, relay->sources[0], bytes, sizeof bytes));)
        put(relay, STDOUT_FILENO, bytes, size);
    close_stream(relay);
}

static void relay_errors(void *argument)
{
    struct gc_relay *relay = argument;
    char bytes[CHUNK];
    size_t held = 0;

    for (size_t size; (size = take(relay, relay->sources[1], bytes + held, sizeof bytes - held));) {
        struct gc_note note;
        size_t done = 0;

        held += size;
        for (size_t used; (used = gc_note_decode(&note, relay->job, bytes + done, held - done)); done += used)
            handle(relay, &note);
        held -= done;
        memmove(bytes, bytes + done, held);
    }
    put(relay, STDERR_FILENO, bytes, held);
    for (int i = 0; i < 2 * relay->ranks; i++)
        if (relay->lines[i].text)
            extend_line(relay, i, "\n", 1);
    close_stream(relay);
}

int gc_relay_start(struct gc_relay *relay, int streams[2])
{
    static const uv_thread_cb bodies[] = {relay_output, relay_errors};

    if (pipe2(relay->finish, O_CLOEXEC) != 0)
        return errno;
    relay->lines = gc_must(calloc(2 * (size_t)relay->ranks, sizeof *relay->lines));
    relay->open_streams = 2;
    for (int i = 0; i < 2; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) != 0)
            return errno;
        relay->sources[i] = ends[0];
        streams[i] = ends[1];
        if (uv_thread_create(&relay->threads[i], bodies[i], relay) != 0)
            return EAGAIN;
    }
    return 0;
}

void gc_relay_finish(struct gc_relay *relay)
{
    close(relay->finish[1]);
}

void gc_relay_free(struct gc_relay *relay)
{
    for (int i = 0; i < 2; i++) {
        uv_thread_join(&relay->threads[i]);
        close(relay->sources[i]);
    }
    close(relay->finish[0]);
    free(relay->lines);
}
