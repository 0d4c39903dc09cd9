#include "runtime/cuda/nvtx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/error.h"

/* The numbers of NVTX 3. */
enum { VERSION = 3, CALLBACKS_TABLE = 1, VERSION_TABLE = 3 };
enum { CORE_MODULE = 1, LAST_MODULE = 6, RANGE_PUSH_A = 9, RANGE_POP = 11, FUNCTIONS = 16 };

typedef void function(void);

bool gc_nvtx_attached;

/* The tool writes its functions where `places` point. We call only two, but a tool expects to find every module. */
static function *functions[LAST_MODULE + 1][FUNCTIONS];
static function **places[LAST_MODULE + 1][FUNCTIONS + 1];

static int get_module(int module, function ****table, unsigned *size)
{
    if (module < CORE_MODULE || module > LAST_MODULE)
        return 0;
    for (int i = 1; i < FUNCTIONS; i++)
        places[module][i] = &functions[module][i];
    if (table)
        *table = places[module];
    if (size)
        *size = FUNCTIONS;
    return 1;
}

static void hear_version(uint32_t version)
{
    (void)version;
}

static const void *get_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_module)(int, function ****, unsigned *);
    } callbacks = {sizeof callbacks, get_module};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*hear_version)(uint32_t);
    } version = {sizeof version, VERSION, 0, hear_version};

    return id == CALLBACKS_TABLE ? (const void *)&callbacks : id == VERSION_TABLE ? &version : NULL;
}

static void attach(void)
{
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    int (*initialize)(const void *(*)(uint32_t)) = NULL;
    void *tool;

    if (!path || !*path)
        return;
    tool = dlopen(path, RTLD_LAZY);
    if (tool)
        *(void **)&initialize = dlsym(tool, "InitializeInjectionNvtx2");
    gc_nvtx_attached = initialize && initialize(get_table) && functions[CORE_MODULE][RANGE_PUSH_A] &&
                       functions[CORE_MODULE][RANGE_POP];
    if (!gc_nvtx_attached)
        gc_log(GC_LOG_INFO, "no NVTX ranges: %s does not take them.", path);
}

void gc_nvtx_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, attach);
}

void gc_nvtx_push(const char *name)
{
    char text[64];

    snprintf(text, sizeof text, "gpucoll_%s", name);
    ((int (*)(const char *))functions[CORE_MODULE][RANGE_PUSH_A])(text);
}

void gc_nvtx_pop(void)
{
    ((int (*)(void))functions[CORE_MODULE][RANGE_POP])();
}
