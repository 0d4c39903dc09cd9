/* What a profile shows, in the form that the files and the summary share. */
#ifndef GC_REPORT_FINDINGS_H
#define GC_REPORT_FINDINGS_H

#include <stdio.h>

#include "profiler/profile.h"

/* The calls of one kind at one line on one communicator, over all its ranks. */
struct gc_row {
    const struct gc_share *sample;
    int ranks, communicators;
    uint32_t traits;
    uint64_t count, bytes; /* of the rank that has most */
    uint64_t total_count, total_bytes, adjacent;
    int64_t wait_ns, transfer_ns;
};

struct gc_rank_sums {
    const struct gc_rank *rank;
    uint64_t calls;
    int64_t wait_ns, transfer_ns, caused_ns;
    const struct gc_share *latest_at; /* that has caused most; may be NULL */
};

enum { GC_SENTENCES = 6, GC_SENTENCE_SIZE = 512 };

struct gc_sentences {
    int count;
    char items[GC_SENTENCES][GC_SENTENCE_SIZE];
};

struct gc_findings {
    const struct gc_profile *profile;
    struct gc_row *rows, *merged_rows; /* the longest first; the second have communicators of one name as one */
    size_t row_count, merged_count;
    struct gc_rank_sums *ranks; /* in their order */
    struct gc_rank_sums all;
    uint64_t slices; /* in the trace */
    char verdict[GC_SENTENCE_SIZE];
    struct gc_sentences remedies, notes;
};

void gc_findings_make(struct gc_findings *findings, struct gc_profile *profile);
void gc_findings_free(struct gc_findings *findings);

/* Fill in the verdict, the remedies and the notes. */
void gc_findings_advise(struct gc_findings *findings);

static inline double gc_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* "7.4 s", "12 ms" or the like. */
struct gc_phrase gc_duration(int64_t nanoseconds);

/* The calls that the trace lacks. */
static inline uint64_t gc_calls_dropped(uint64_t calls, uint64_t slices)
{
    return calls > slices ? calls - slices : 0;
}

void gc_write_json(const struct gc_findings *findings, FILE *file);
void gc_write_trace(const struct gc_findings *findings, FILE *file);
void gc_write_page(const struct gc_findings *findings, FILE *file);
void gc_write_summary(const struct gc_findings *findings, const char *folder, FILE *file);

/* Make the folder, and see that it can be written to. */
gpucoll_status_t gc_report_prepare(const char *folder);

/* Write the three files, each whole or not at all; and the summary, unless `summary` is NULL. */
gpucoll_status_t gc_report_write(struct gc_profile *profile, const char *folder, FILE *summary);

#endif
