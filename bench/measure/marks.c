#include "bench/measure/marks.h"

#include <stdlib.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/measure/clock.h"

union bench_mark {
    struct CUevent_st *event;
    int64_t time;
};

void bench_marks_open(struct bench_marks *marks, int room)
{
    *marks = (struct bench_marks){bench_calloc((size_t)room, sizeof *marks->marks), .room = room};
    for (int i = 0; bench_job.on_gpu && i < room; i++)
        marks->marks[i].event = bench_event_create();
}

void bench_marks_close(struct bench_marks *marks)
{
    for (int i = 0; bench_job.on_gpu && i < marks->room; i++)
        bench_event_destroy(marks->marks[i].event);
    free(marks->marks);
}

void bench_mark(struct bench_marks *marks)
{
    if (!marks || marks->count == marks->room)
        return;
    union bench_mark *mark = &marks->marks[marks->count++];
    if (bench_job.on_gpu)
        bench_event_record(mark->event);
    else
        mark->time = bench_now();
}

double bench_marks_span(const struct bench_marks *marks, int first)
{
    const union bench_mark *mark = &marks->marks[first];
    return bench_job.on_gpu ? bench_event_span(mark[0].event, mark[1].event)
                            : (double)(mark[1].time - mark[0].time) / 1000;
}
