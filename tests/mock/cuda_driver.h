/* What the files of the mock driver share. A `function` argument is the name for a complaint. */
#ifndef MOCK_CUDA_DRIVER_H
#define MOCK_CUDA_DRIVER_H

#include "tests/mock/cuda_exports.h"
#include "tests/mock/ledger.h"
#include "tests/mock/services.h"

/* clang-format off */
#define ERRORS(X) \
    X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(NO_DEVICE, 100) X(INVALID_DEVICE, 101) \
    X(INVALID_IMAGE, 200) X(INVALID_CONTEXT, 201) X(ALREADY_MAPPED, 208) X(PEER_ACCESS_UNSUPPORTED, 217) \
    X(UNSUPPORTED_PTX_VERSION, 222) X(INVALID_HANDLE, 400) X(ILLEGAL_STATE, 401) X(NOT_FOUND, 500) X(NOT_READY, 600) \
    X(CONTEXT_IS_DESTROYED, 709) \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712) X(HOST_MEMORY_NOT_REGISTERED, 713) X(NOT_PERMITTED, 800) \
    X(STREAM_CAPTURE_UNSUPPORTED, 900) X(STREAM_CAPTURE_INVALIDATED, 901) X(STREAM_CAPTURE_MERGE, 902) \
    X(STREAM_CAPTURE_UNMATCHED, 903) X(STREAM_CAPTURE_UNJOINED, 904) X(STREAM_CAPTURE_ISOLATION, 905) \
    X(STREAM_CAPTURE_IMPLICIT, 906) X(CAPTURED_EVENT, 907) X(UNKNOWN, 999)
/* clang-format on */

#define X(name, value) name = (value),
enum { ERRORS(X) };
#undef X

/* cuda_device.c. There are primary contexts only, so a GPU stands for its context. */
extern _Thread_local bool in_host_function;
int driver_version(void);
int current_gpu(void);
unsigned resets_of(int gpu);
int ordinal_of(int gpu);
void become_stream_thread(int gpu);
int enter(const char *function);            /* a call that needs cuInit */
int enter_context(const char *function);    /* and a current context */
int enter_uncaptured(const char *function); /* and that a capture forbids */

/* MOCK_LINK names the kind of the last GPU's links. */
enum link { NVLINK, SLOW_LINK, PCIE_LINK, NO_LINK, LOSING_LINK, CORRUPTING_LINK };
enum link link_between(int gpu, int other);

/* cuda_memory.c */
EXPORT extern struct ledger mock_ledger;
enum memory_kind { PAGEABLE, PINNED, MANAGED, DEVICE };

/* Where the bytes really are, if a kernel on `gpu` may use all of them; else NULL. */
void *reach(int gpu, uint64_t address, size_t bytes);
void *reach_or_crash(const char *what, uint64_t address, size_t bytes);
/* The same for a copy, which may use any GPU's memory and the host's. */
void *reach_for_copy(uint64_t address, size_t bytes, enum memory_kind *kind);
/* Whether a copy to the host is to get a wrong bit, since a kernel before it has used a link that corrupts. */
bool is_result_corrupt(void);
void destroy_memory(int gpu);
/* Memory as the virtual memory API gives it, for NCCL. */
int allocate_virtual(gc_CUdeviceptr *address, size_t size);
int free_virtual(gc_CUdeviceptr address);
bool is_virtual(gc_CUdeviceptr address);

/* cuda_stream.c */
int enqueue(const char *function, gc_CUstream handle, struct work work, struct mark *order);
int synchronize(const char *function, gc_CUstream handle);
bool passed(struct mark mark);
int follow(gc_CUstream stream, gc_CUstream leader);
void drain_context(void);
void destroy_streams_and_events(int gpu);

/* cuda_capture.c */
int check_no_capture(const char *function);
uint64_t capture_of(gc_CUstream handle);
bool when_graph_ends(gc_CUstream handle, void (*function)(void *), void *argument);

/* cuda_kernel.c */
void destroy_modules(int gpu);
struct work work_of_node(const gc_CUDA_KERNEL_NODE_PARAMS_v1 *node);
int launch(const char *function, gc_CUstream stream, struct work work, struct mark *order);

#endif
