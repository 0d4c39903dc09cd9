/* The mock libnccl.so.2, on top of the mock driver: its version, its errors and its ids. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/mock/nccl_comm.h"

#define ID_PREFIX "mock-nccl-"

const struct services *driver;
const char *_Atomic last_error = "";

static void look_for_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);

    driver = library ? dlsym(library, "mock_services") : NULL;
}

bool find_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, look_for_driver);
    return driver != NULL;
}

void trace(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (number_from("MOCK_TRACE", 0))
        fprintf(stderr, "mock: rank %ld %s\n", world_rank(), text);
}

int mock_version(void)
{
    return (int)number_from("MOCK_NCCL_VERSION", 22809);
}

int ncclGetVersion(int *version)
{
    *version = mock_version();
    return 0;
}

const char *ncclGetErrorString(int result)
{
    static const char *const texts[] = {"no error",       "unhandled cuda error", "unhandled system error",
                                        "internal error", "invalid argument",     "invalid usage",
                                        "remote error",   "in progress"};

    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(gc_ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

/* MOCK_NCCL_STALLS names a function that never returns. */
void stall_if_told(const char *function)
{
    const char *named = getenv("MOCK_NCCL_STALLS");

    while (named && strcmp(named, function) == 0 && number_from("MOCK_FAIL_RANK", world_rank()) == world_rank())
        pause();
}

void name_team(char name[TEAM_NAME])
{
    static _Atomic unsigned named;

    snprintf(name, TEAM_NAME, ID_PREFIX "%d-%u-%llu", (int)getpid(), named++, (unsigned long long)now_ns());
}

int creator_of(const char *name)
{
    return (int)strtol(name + strlen(ID_PREFIX), NULL, 10);
}

int ncclGetUniqueId(gc_ncclUniqueId *id)
{
    stall_if_told(__func__);
    if (told_to_fail(__func__))
        return GC_ncclSystemError;
    memset(id, 0, sizeof *id);
    name_team(id->internal);
    id->internal[sizeof id->internal - 1] = '$'; /* shows that all of it travelled */
    return 0;
}

bool read_id(const gc_ncclUniqueId *id, char name[TEAM_NAME])
{
    snprintf(name, TEAM_NAME, "%.*s", TEAM_NAME - 1, id->internal);
    return strncmp(name, ID_PREFIX, strlen(ID_PREFIX)) == 0 && id->internal[sizeof id->internal - 1] == '$';
}
