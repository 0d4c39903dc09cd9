/* The pretend machine that the mock driver, NCCL and NVML share, and how they complain. */
#ifndef MOCK_MACHINE_H
#define MOCK_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define GPU_NAME "Mock GPU"
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { GPUS_MAX = 64, UUID_TEXT = 41 };

/* GPUs are numbered here as NVML numbers them, whatever CUDA_VISIBLE_DEVICES says. */
int gpu_count(void);
void gpu_uuid(int gpu, unsigned char bytes[16]);
void gpu_uuid_text(int gpu, char text[UUID_TEXT]);
unsigned gpu_bus(int gpu);

long number_from(const char *variable, long otherwise);
long world_rank(void);

/* Whether MOCK_FAIL asks this call to fail on this rank. */
bool told_to_fail(const char *function);

/* Print a line that starts "mock: misuse", which fails a test even if the caller drops the `result`. */
__attribute__((format(printf, 2, 3))) int misuse(int result, const char *format, ...);

/* The same for work in a stream, where a GPU would fault or hang. */
__attribute__((format(printf, 1, 2), noreturn)) void crash(const char *format, ...);

void *zeroed(size_t bytes);
uint64_t now_ns(void);
void sleep_ns(uint64_t ns);

/* Sleep until `word` is woken or differs from `seen`, or `ns` pass. It works between processes. */
void word_sleep(uint32_t *word, uint32_t seen, uint64_t ns);
void word_wake(uint32_t *word);

#endif
