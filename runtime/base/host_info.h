/* Where this process runs, and what its launcher told it. */
#ifndef GC_BASE_HOST_INFO_H
#define GC_BASE_HOST_INFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How torchrun and its like give the number of ranks. */
#define GC_SIZE_WITHOUT_MPI "WORLD_SIZE"

/* -1 where the launcher does not say. */
struct gc_launch {
    int rank, size, local_rank, local_size;
    const char *size_variable; /* where `size` came from */
};

struct gc_launch gc_launch(void);

/* Whether several ranks were started, and not through MPI. */
bool gc_launch_is_without_mpi(struct gc_launch launch);

/* -1 unless `variable` holds a count. */
int gc_environment_count(const char *variable);

const char *gc_host_name(void);

/* The same number for processes under one kernel and host name. */
uint64_t gc_machine_id(void);

/* gc_machine_id(), unless NCCL_HOSTID names the host. */
uint64_t gc_host_id(void);

size_t gc_page_size(void);

/* The bytes of memory in the machine. */
size_t gc_memory_size(void);

uint64_t gc_hash(uint64_t seed, const void *bytes, size_t size);

#endif
