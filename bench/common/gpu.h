/* What a CUDA program would do for itself, through the driver that gpucoll loaded, in the job's stream. */
#ifndef BENCH_COMMON_GPU_H
#define BENCH_COMMON_GPU_H

#include <stddef.h>
#include <stdint.h>

struct CUgraphExec_st;
struct CUevent_st;

/* Load the kernel and make the job's stream, in the context that the communicator made current. */
void bench_gpu_open(void);
void bench_gpu_close(void);

void bench_gpu_describe(int ordinal, char *name, int name_size, char *bus_id, int bus_id_size);

struct bench_gpu_memory {
    size_t free, total;
};

struct bench_gpu_memory bench_gpu_memory(void);

/* Both return NULL when there is too little. */
void *bench_gpu_alloc(size_t bytes);
void *bench_gpu_alloc_pinned(size_t bytes);
void bench_gpu_free(void *memory);
void bench_gpu_free_pinned(void *memory);

void bench_gpu_copy(void *to, const void *from, size_t bytes);

/* A kernel of one thread that lasts this long. */
void bench_gpu_delay(uint64_t nanoseconds);

void bench_gpu_wait(void);

struct CUevent_st *bench_event_create(void);
void bench_event_record(struct CUevent_st *event);
void bench_event_destroy(struct CUevent_st *event);

/* The microseconds between two events that the stream has passed. */
double bench_event_span(struct CUevent_st *start, struct CUevent_st *end);

void bench_graph_begin(void);
struct CUgraphExec_st *bench_graph_end(void);
void bench_graph_launch(struct CUgraphExec_st *graph);
void bench_graph_destroy(struct CUgraphExec_st *graph);

#endif
