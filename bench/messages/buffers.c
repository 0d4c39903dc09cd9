#include <stdlib.h>

#include "bench/messages/messages.h"

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);

    if (!memory)
        fail("there is no memory for %zu bytes.", bytes);
    return memory;
}

void fill(void *host, size_t bytes)
{
    float *values = host;

    for (size_t i = 0; i < bytes / sizeof *values; i++)
        values[i] = (float)(1 + rank + i % 997);
}

struct buffers buffers_create(size_t bytes, bool on_device)
{
    struct buffers buffers = {0};

    if (!on_device) {
        buffers.send = allocate(bytes);
        buffers.recv = allocate(bytes);
        fill(buffers.send, bytes);
        return buffers;
    }
    gpu_open();
    buffers.send = gpu_allocate(bytes);
    buffers.recv = gpu_allocate(bytes);
    buffers.pinned_send = gpu_allocate_pinned(bytes);
    buffers.pinned_recv = gpu_allocate_pinned(bytes);
    fill(buffers.pinned_send, bytes);
    gpu_copy(buffers.send, buffers.pinned_send, bytes);
    gpu_wait();
    return buffers;
}

void buffers_destroy(const struct buffers *buffers)
{
    if (!buffers->pinned_send) {
        free(buffers->recv);
        free(buffers->send);
        return;
    }
    gpu_free_pinned(buffers->pinned_recv);
    gpu_free_pinned(buffers->pinned_send);
    gpu_free(buffers->recv);
    gpu_free(buffers->send);
}

void stage_send(const struct method *method, size_t offset, size_t bytes)
{
    if (!method->stages || !bytes)
        return;
    gpu_copy(method->send + offset, method->buffers->send + offset, bytes);
    gpu_wait();
}

void stage_recv(const struct method *method, size_t offset, size_t bytes)
{
    if (!method->stages || !bytes)
        return;
    gpu_copy(method->buffers->recv + offset, method->recv + offset, bytes);
    gpu_wait();
}
