/* Finds the rank or host to name when the launcher ends a job in which no rank has reported a failure. */
#ifndef GC_INQUEST_H
#define GC_INQUEST_H

#include "launcher/hosts.h"
#include "launcher/notes.h"
#include "launcher/outcome.h"

enum { GC_INQUEST_WORDS = 8192 };

/* One thread at a time may use it. */
struct gc_inquest {
    const struct gc_hosts *hosts;
    bool hydra;
    bool *started;                    /* by rank */
    int ended;                        /* how many programs have, unasked */
    int leaver;                       /* the first of them */
    long left_ms;                     /* when it did */
    char words[GC_INQUEST_WORDS + 1]; /* the end of standard error, where the launcher gives its own account */
    size_t size;
};

void gc_inquest_init(struct gc_inquest *inquest, const struct gc_hosts *hosts, bool hydra);
void gc_inquest_free(struct gc_inquest *inquest);

/* Take in any note, or ordinary bytes. */
void gc_inquest_hear(struct gc_inquest *inquest, const struct gc_note *note, long now_ms);

/* `launcher` has just exited with `code`. `outcome` is left alone if the job went well. */
void gc_inquest_conclude(const struct gc_inquest *inquest, const char *launcher, int code, long now_ms,
                         struct gc_outcome *outcome);

#endif
