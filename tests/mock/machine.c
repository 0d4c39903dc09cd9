#include "tests/mock/machine.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

long number_from(const char *variable, long otherwise)
{
    const char *text = getenv(variable);

    return text && *text ? strtol(text, NULL, 10) : otherwise;
}

int gpu_count(void)
{
    long count = number_from("MOCK_GPUS", 1);

    if (count < 0 || count > GPUS_MAX)
        crash("MOCK_GPUS must be from 0 to %d", GPUS_MAX);
    return (int)count;
}

void gpu_uuid(int gpu, unsigned char bytes[16])
{
    for (int i = 0; i < 16; i++)
        bytes[i] = (unsigned char)(0xa0 + gpu + 17 * i);
}

void gpu_uuid_text(int gpu, char text[UUID_TEXT])
{
    unsigned char bytes[16];
    int used = snprintf(text, UUID_TEXT, "GPU");

    gpu_uuid(gpu, bytes);
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

        used += snprintf(text + used, (size_t)(UUID_TEXT - used), "%s%02x", dash ? "-" : "", bytes[i]);
    }
}

unsigned gpu_bus(int gpu)
{
    return 0x1aU + 2U * (unsigned)gpu;
}

long world_rank(void)
{
    const long without_mpi = number_from("SLURM_PROCID", number_from("RANK", 0));

    return number_from("OMPI_COMM_WORLD_RANK", number_from("PMI_RANK", without_mpi));
}

/* A program that exports this has its own say in which calls fail. */
__attribute__((weak, visibility("default"))) bool mock_veto(const char *function);

bool told_to_fail(const char *function)
{
    static long calls;
    const char *name = getenv("MOCK_FAIL");
    size_t length = strcspn(function, "_");

    if (mock_veto && mock_veto(function))
        return true;
    if (!name || strlen(name) != length || strncmp(name, function, length) != 0 ||
        number_from("MOCK_FAIL_RANK", world_rank()) != world_rank() ||
        __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) < number_from("MOCK_FAIL_AFTER", 0))
        return false;
    fprintf(stderr, "mock: %s fails on rank %ld, as MOCK_FAIL asks\n", name, world_rank());
    return true;
}

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    char text[512];

    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "mock: misuse on rank %ld: %s\n", world_rank(), text);
}

int misuse(int result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return result;
}

void crash(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    abort();
}

void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        crash("no memory for %zu bytes", bytes);
    return memory;
}

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct timespec span_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

void sleep_ns(uint64_t ns)
{
    struct timespec span = span_of(ns);

    while (nanosleep(&span, &span) != 0)
        continue;
}

void word_sleep(uint32_t *word, uint32_t seen, uint64_t ns)
{
    struct timespec span = span_of(ns);

    syscall(SYS_futex, word, FUTEX_WAIT, seen, &span, NULL, 0);
}

void word_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
