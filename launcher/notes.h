/*
 * Notes from the ranks to gpurun. They ride on standard error, which every launcher carries home from every host:
 *
 *     RS job kind rank SPACE text NEWLINE
 *
 * `job` is random, so a program's own output is never taken for a note. In `text`, a backslash escapes newlines, NULs
 * and itself. Launchers mix the ranks' output wherever one of their reads ends, so a note is shorter than any such
 * read, and is written only to an empty pipe.
 */
#ifndef GC_NOTES_H
#define GC_NOTES_H

#include <stdbool.h>
#include <stddef.h>

enum { GC_JOB_ID_LENGTH = 16, GC_NOTE_MAX = 1000 };

enum gc_note_kind {
    GC_NOTE_NONE = 0,        /* not a note: ordinary bytes */
    GC_NOTE_OUTPUT = 'o',    /* some of the rank's standard output, under --tag-output */
    GC_NOTE_ERROR = 'e',     /* the same for standard error */
    GC_NOTE_FAILED = 'f',    /* "CODE HOST CAUSE" */
    GC_NOTE_RECEIPT = 'r',   /* how many more bytes of input it has taken */
    GC_NOTE_SLOTS = 's',     /* how many ranks its host has room for */
    GC_NOTE_STARTED = 'b',   /* the launcher has reached its host, whose first rank it is */
    GC_NOTE_ARRIVED = 'a',   /* its program has reached MPI_Init */
    GC_NOTE_DISMISSED = 'd', /* MPI_Init is over, or cannot be seen: no rank is to be called absent from it */
    GC_NOTE_ENDED = 'x',     /* its program has ended, unasked */
};

struct gc_note {
    enum gc_note_kind kind;
    int rank;
    const char *text; /* a real note's has a NUL after it */
    size_t size;
};

/* Write as much of `note` as fits in `line`, as a string, and return how many bytes of its text that was. */
size_t gc_note_encode(char line[GC_NOTE_MAX + 1], const char *job, const struct gc_note *note);

/* Send `note`, in several if it is long. Any thread may call it. */
void gc_note_send(const char *job, struct gc_note note);

/*
 * Take one note, or one run of ordinary bytes, from the start of `bytes`, which is changed. Returns how many bytes
 * that was: 0 if more must come first, which happens only with fewer than GC_NOTE_MAX.
 */
size_t gc_note_decode(struct gc_note *note, const char *job, char *bytes, size_t size);

#endif
