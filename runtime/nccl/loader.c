#include "runtime/nccl/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/settings.h"
#include "runtime/cuda/loader.h"
#include "runtime/nccl/drop_in.h"
#include "runtime/nccl/elf_probe.h"
#include "runtime/nccl/isolate.h"
#include "runtime/nccl/search.h"

#define SETTING (gc_setting_table[GC_SETTING_NCCL_LIBRARY].name)
#define note(candidate, ...) ((void)snprintf((candidate)->reason, sizeof(candidate)->reason, __VA_ARGS__))

struct gc_nccl gc_nccl;

static struct gc_nccl_candidate *candidates;
static bool named; /* the setting names the one to load */
static char failure[GC_MESSAGE_MAX];

/* Add a candidate to the list. Returns NULL for one that is on it already, by any absolute path. */
static struct gc_nccl_candidate *add_candidate(const char *path, const char *source)
{
    struct gc_nccl_candidate **end = &candidates;
    struct stat status = {0};

    if (*path != '/' || stat(path, &status) != 0)
        status.st_ino = 0;
    for (; *end; end = &(*end)->next)
        if (strcmp((*end)->path, path) == 0 ||
            (status.st_ino && (*end)->inode == status.st_ino && (*end)->device == status.st_dev))
            return NULL;
    *end = malloc(sizeof **end + strlen(path) + 1);
    if (*end) {
        **end = (struct gc_nccl_candidate){.source = source, .device = status.st_dev, .inode = status.st_ino};
        memcpy((*end)->path, path, strlen(path) + 1);
    }
    return *end;
}

static bool version_suits(struct gc_nccl_candidate *candidate, int version)
{
    snprintf(candidate->version_text, sizeof candidate->version_text, "%d.%d.%d", version / 10000, version / 100 % 100,
             version % 100);
    if (version < GC_NCCL_OLDEST)
        note(candidate, "version %s is too old, as gpucoll needs 2.18", candidate->version_text);
    else if (version / 10000 > 2)
        note(candidate, "version %s is not an NCCL 2", candidate->version_text);
    else
        return true;
    return false;
}

static bool build_suits(struct gc_nccl_candidate *candidate, const struct gc_nccl_build *build)
{
    const int driver = gc_cuda_driver_version();

    if (!build->version)
        return true;
    snprintf(candidate->cuda_text, sizeof candidate->cuda_text, "%d.%d", build->cuda / 1000, build->cuda % 1000 / 10);
    if (!version_suits(candidate, build->version))
        return false;
    /* A driver runs what any toolkit of its own major version built. */
    if (!driver || build->cuda / 1000 <= driver / 1000)
        return true;
    note(candidate, "version %s is built for CUDA %s, and the driver supports %s", candidate->version_text,
         candidate->cuda_text, gc_cuda.version_text);
    return false;
}

/* Add a find to the list, and judge it by its file. Returns it if it is new and worth loading. */
static struct gc_nccl_candidate *examine(const char *path, const char *source)
{
    struct gc_nccl_candidate *candidate = add_candidate(path, source);
    struct gc_nccl_build build = {0};
    const char *objection;
    struct stat status;

    if (!candidate)
        return NULL;
    if (*path != '/')
        objection = "a relative path would depend on the working folder";
    else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        objection = "it holds no " GC_NCCL_SONAME;
    else
        objection = gc_nccl_probe(path, &build);
    if (objection)
        note(candidate, "%s", objection);
    return !objection && build_suits(candidate, &build) ? candidate : NULL;
}

/* All functions come from one library, since two copies of NCCL share no state. */
static bool bind_functions(struct gc_nccl_candidate *candidate, void *library, struct gc_nccl *nccl)
{
    static const struct {
        const char *name;
        size_t offset;
        bool required;
    } functions[] = {
#define REQUIRED(result, name, parameters) {#name, offsetof(struct gc_nccl, name), true},
#define OPTIONAL(result, name, parameters) {#name, offsetof(struct gc_nccl, name), false},
        GC_NCCL_FUNCTIONS(REQUIRED) GC_NCCL_OPTIONAL_FUNCTIONS(OPTIONAL)
#undef REQUIRED
#undef OPTIONAL
    };
    const char *missing = NULL;

    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        const void *address = dlsym(library, functions[i].name);

        memcpy((char *)nccl + functions[i].offset, (const void *)&address, sizeof address);
        if (!address && functions[i].required && !missing)
            missing = functions[i].name;
    }
    if (!nccl->ncclGetVersion || nccl->ncclGetVersion(&nccl->version) != GC_ncclSuccess) {
        note(candidate, "it does not answer as NCCL does");
        return false;
    }
    if (nccl->version < 10000) /* up to 2.8, the minor version had one digit */
        nccl->version = nccl->version / 1000 * 10000 + nccl->version % 1000;
    if (!version_suits(candidate, nccl->version))
        return false;
    if (missing)
        note(candidate, "it lacks %s", missing);
    return !missing;
}

static bool take(struct gc_nccl_candidate *candidate, void *library, const char *why)
{
    struct gc_nccl nccl = {.path = candidate->path};

    if (gc_nccl_is_drop_in(library))
        note(candidate, "it is gpucoll's own drop-in for NCCL");
    if (gc_nccl_is_drop_in(library) || !bind_functions(candidate, library, &nccl)) {
        dlclose(library);
        return false;
    }
    memcpy(nccl.version_text, candidate->version_text, sizeof nccl.version_text);
    gc_nccl = nccl;
    candidate->taken = true;
    note(candidate, "%s", why);
    return true;
}

static bool try_file(const char *path, const char *source)
{
    struct gc_nccl_candidate *candidate = examine(path, source);
    void *library = candidate ? gc_nccl_open_private(path, candidate->reason, sizeof candidate->reason) : NULL;

    return library && take(candidate, library, named ? "the setting names it" : "it is the first that suits");
}

static bool try_resident(void)
{
    const char *path = NULL;
    void *library = gc_nccl_open_resident(&path);
    struct gc_nccl_candidate *candidate = library ? add_candidate(path, "this process") : NULL;
    struct gc_nccl_build build;

    if (candidate) {
        /* It has loaded, so a file that has gone since does not count against it. */
        gc_nccl_probe(path, &build);
        if (build_suits(candidate, &build))
            return take(candidate, library, "the process had loaded it");
    }
    if (library)
        dlclose(library);
    return false;
}

static void describe_install(char *text, size_t size)
{
    const int major = gc_cuda_driver_version() / 1000;
    char pip[64] = "";

#if defined(__x86_64__) || defined(__aarch64__) /* NVIDIA makes wheels for these alone */
    snprintf(pip, sizeof pip, "pip install nvidia-nccl-cu%d, or ", major);
#endif
    if (major)
        snprintf(text, size, "a CUDA %d build of NCCL (%sconda install -c conda-forge nccl cuda-version=%s)", major,
                 pip, gc_cuda.version_text);
    else
        snprintf(text, size, "NCCL 2.18 or later, built for the CUDA of your GPU nodes' driver");
}

static void explain_failure(void)
{
    /* One that is a real NCCL says more than a stray file does. */
    const struct gc_nccl_candidate *telling = candidates;
    char install[160];

    for (const struct gc_nccl_candidate *other = candidates; other; other = other->next)
        if (!*telling->version_text && *other->version_text)
            telling = other;
    describe_install(install, sizeof install);
    if (!telling)
        snprintf(failure, sizeof failure, "no NCCL was found.\nInstall %s, or set %s to one.", install, SETTING);
    else if (named)
        snprintf(failure, sizeof failure, "%s leads to %.300s: %.400s.\nUnset it, or give it the absolute path of %s.",
                 SETTING, telling->path, telling->reason, install);
    else
        snprintf(failure, sizeof failure, "no NCCL suits. %.300s: %.400s.%s\nInstall %s, or set %s to one.",
                 telling->path, telling->reason, candidates->next ? " gpucoll-info lists the others." : "", install,
                 SETTING);
}

static void find_and_load(void)
{
    struct gc_settings settings = {0};

    named = true;
    if (gc_settings_parse(&settings, GC_SETTING_NCCL_LIBRARY, secure_getenv(SETTING)) != GPUCOLL_OK) {
        snprintf(failure, sizeof failure, "%s", gpucoll_last_error());
        return;
    }
    named = *settings.nccl_library;
    if (named)
        gc_nccl_search_in(settings.nccl_library, SETTING, try_file);
    else if (!try_resident())
        gc_nccl_search(try_file);
    for (const struct gc_nccl_candidate *candidate = candidates; candidate; candidate = candidate->next)
        if (!candidate->taken)
            gc_log(GC_LOG_INFO, "passing over %s: %s.", candidate->path, candidate->reason);
    if (!gc_nccl.path)
        explain_failure();
}

/* A program may ask our drop-in for its version, and only then open its own NCCL. */
gpucoll_status_t gc_nccl_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    bool is_loaded;

    pthread_once(&once, find_and_load);
    if (!*failure)
        return GPUCOLL_OK;
    pthread_mutex_lock(&lock);
    is_loaded = gc_nccl.path || (!named && gc_nccl_has_drop_in() && try_resident());
    pthread_mutex_unlock(&lock);
    return is_loaded ? GPUCOLL_OK : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s", failure);
}

bool gc_nccl_is_switched_on(const char *variable)
{
    const char *value = secure_getenv(variable);

    return value && strtol(value, NULL, 0) != 0;
}

static bool list_file(const char *path, const char *source)
{
    struct gc_nccl_candidate *candidate = examine(path, source);

    if (candidate && named)
        note(candidate, "%s is set", SETTING);
    else if (candidate)
        note(candidate, "an earlier one was taken");
    return false;
}

const struct gc_nccl_candidate *gc_nccl_survey(void)
{
    gc_nccl_load();
    gc_nccl_search(list_file);
    return candidates;
}
