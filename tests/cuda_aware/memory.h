/* The four kinds of memory, from a CUDA driver that is loaded at run time. */
#ifndef CUDA_AWARE_MEMORY_H
#define CUDA_AWARE_MEMORY_H

#include "tests/cuda_aware/program.h"

/* Device addresses are written as pointers. */
#define CU(name, parameters, ...) CHECK(((int(*) parameters)cuda_function(#name))(__VA_ARGS__) == 0)

enum memory_kind { DEVICE, MALLOC, PINNED, MANAGED, MEMORY_KINDS };

extern const char *const memory_names[MEMORY_KINDS];

/* Every kind is then malloc's, and CUDA is never loaded. */
extern bool host_only;

struct memory {
    char *at;
    size_t bytes;
    enum memory_kind kind;
};

/* Load the driver if need be, and make this rank's context current in this thread. */
void load_cuda(void);
bool has_cuda(void);
void check_context(void);
void *cuda_function(const char *name);

/* Only load_cuda() starts CUDA again. */
void reset_device(void);

struct memory create_memory(size_t bytes, enum memory_kind kind);
void free_memory(const struct memory *memory);
void write_memory(const struct memory *memory, const void *from);
void read_memory(const struct memory *memory, void *to);

#endif
