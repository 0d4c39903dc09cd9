/* Moments in the job's stream, for the times of single iterations: CUDA events, or with host buffers the clock. */
#ifndef BENCH_MEASURE_MARKS_H
#define BENCH_MEASURE_MARKS_H

struct bench_marks {
    union bench_mark *marks;
    int count, room;
};

void bench_marks_open(struct bench_marks *marks, int room);
void bench_marks_close(struct bench_marks *marks);

/* Set the next mark. It does nothing if `marks` is NULL or has no room. */
void bench_mark(struct bench_marks *marks);

/* The microseconds from one mark to the next, once the stream has passed both. */
double bench_marks_span(const struct bench_marks *marks, int first);

#endif
