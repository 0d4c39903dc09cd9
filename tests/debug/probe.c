#include "tests/debug/probe.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives/core/comm.h"
#include "runtime/base/worker.h"
#include "runtime/debug/site.h"
#include "runtime/debug/stack.h"

void probe_print(gpucoll_site_t site)
{
    struct gc_place place;
    struct gc_source source;
    char text[300];

    gc_site_locate(site, &place);
    gc_place_resolve(&place, 600000, &source);
    printf("at %s in %s\n", gc_source_format(&source, text, sizeof text), source.path);
}

void probe_site(void)
{
    probe_print(__builtin_return_address(0));
}

void probe_next_site(gpucoll_comm_t comm)
{
    probe_print(comm->next_site);
}

static bool main_thread_sleeps(void)
{
    const int fd = open("/proc/self/stat", O_RDONLY);
    char text[512] = "";
    const bool sleeps = read(fd, text, sizeof text - 1) > 0 && strstr(text, ") S ");

    close(fd);
    return sleeps;
}

/* It uses no stream, since the main thread may hold malloc's lock. */
static void *describe(void *size)
{
    static char text[4096] = "[\n";
    size_t length;

    while (!main_thread_sleeps())
        usleep(1000);
    gc_stack_describe(text + 2, (size_t)size);
    length = strlen(text);
    text[length++] = ']';
    text[length++] = '\n';
    _exit(write(STDOUT_FILENO, text, length) < 0);
}

void probe_stack(int size)
{
    pthread_t thread;

    if (gc_thread_start(&thread, "probe", describe, (void *)(size_t)size) != GPUCOLL_OK)
        abort();
}
