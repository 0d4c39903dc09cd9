#include "runtime/nccl/search.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/nccl/drop_in.h"
#include "runtime/nccl/isolate.h"

/* Patterns, with a space between them, for the folders under a prefix that may hold the library. */
#define WHEEL "nvidia/nccl/lib/"
#define IN_PYTHON "lib*/python3*/*-packages/" WHEEL " lib/"
#define IN_PREFIX "/ lib/ lib64/ lib/*-linux-gnu/ targets/*/lib/ build/lib/"
#define IN_HPC_SDK "comm_libs/nccl/lib/ comm_libs/*/nccl/lib/"
#define IN_ROOT                                                                                                        \
    "usr/local/cuda/lib*/ usr/local/cuda-*/lib*/ usr/local/lib*/ usr/local/nccl*/lib/ opt/cuda/lib64/ opt/nccl*/lib/ " \
    "opt/nccl*/build/lib/ opt/nvidia/hpc_sdk/*/*/comm_libs/*/nccl/lib/ usr/local/lib*/python3*/*-packages/" WHEEL      \
    " usr/lib*/python3*/*-packages/" WHEEL

struct search {
    gc_nccl_found_fn *found;
    const char *source;
    int finds;
    bool over;
};

static void report(struct search *search, const char *path)
{
    search->finds++;
    search->over = search->over || search->found(path, search->source);
}

/* Copy the next entry of a list, and step past it. */
static bool next_entry(const char **list, char separator, char entry[static PATH_MAX])
{
    const char *end = *list && **list ? strchrnul(*list, separator) : NULL;

    if (end) {
        snprintf(entry, PATH_MAX, "%.*s", (int)(end - *list), *list);
        *list = end + (*end != '\0');
    }
    return end != NULL;
}

static int newest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

static void try_prefix(struct search *search, const char *prefix, const char *patterns)
{
    char full[3 * PATH_MAX + sizeof "/" GC_NCCL_SONAME], pattern[PATH_MAX], *end = full;

    if (!prefix || !*prefix || strlen(prefix) >= PATH_MAX)
        return;
    for (; prefix[strspn(prefix, "/")]; *end++ = *prefix++)
        if (strchr("\\*?[", *prefix))
            *end++ = '\\';
    while (!search->over && next_entry(&patterns, ' ', pattern)) {
        glob_t files = {0};

        snprintf(end, PATH_MAX + sizeof GC_NCCL_SONAME, "/%s" GC_NCCL_SONAME, pattern + (*pattern == '/'));
        if (glob(full, GLOB_NOSORT, NULL, &files) == 0)
            qsort((void *)files.gl_pathv, files.gl_pathc, sizeof *files.gl_pathv, newest_first);
        for (size_t i = 0; i < files.gl_pathc; i++)
            report(search, files.gl_pathv[i]);
        globfree(&files);
    }
}

/* For a prefix that was said to be NCCL's, so that the user hears of it if none is there. */
static void try_nccl_prefix(struct search *search, const char *prefix)
{
    const int before = search->finds;

    try_prefix(search, prefix, IN_PREFIX);
    if (search->finds == before && prefix && *prefix)
        report(search, prefix);
}

/* The value of a variable, which becomes the source of what is found next. */
static const char *follow(struct search *search, const char *variable)
{
    search->source = variable;
    return secure_getenv(variable);
}

/* The folders in which the loader looks for what `object` needs: run paths, LD_LIBRARY_PATH, and the system's. */
static Dl_serinfo *loader_folders(void *object)
{
    Dl_serinfo size, *list;

    if (dlinfo(object, RTLD_DI_SERINFOSIZE, &size))
        return NULL;
    list = calloc(1, size.dls_size + sizeof size);
    if (list && (dlinfo(object, RTLD_DI_SERINFOSIZE, list) || dlinfo(object, RTLD_DI_SERINFO, list)))
        list->dls_cnt = 0;
    return list;
}

static void try_loader_choice(struct search *search)
{
    char path[PATH_MAX];

    if (gc_nccl_ask_loader(path, sizeof path))
        report(search, path);
}

/*
 * Only the loader knows its cache, which comes just before the system's folders. But it runs the first file that it
 * meets, even a broken one in the working folder, so we ask it only if that file would be the system's.
 */
static void try_loader_path(struct search *search, void *object)
{
    Dl_serinfo *list = loader_folders(object);
    const Dl_serpath *folders = list ? list->dls_serpath : NULL;
    char path[PATH_MAX];

    for (unsigned i = 0; list && !search->over && i < list->dls_cnt; i++) {
        snprintf(path, sizeof path, "%s/" GC_NCCL_SONAME, folders[i].dls_name);
        if (lstat(path, &(struct stat){0}) != 0)
            continue;
        if (!search->finds && (strstr(path, "/lib") == path || strstr(path, "/usr/lib") == path))
            try_loader_choice(search);
        report(search, path);
    }
    free(list);
}

/* A library that needs NCCL has been given our drop-in, so the loader has not searched on its behalf. */
static void try_loader_paths(struct search *search)
{
    static const char here;
    Dl_info symbol;
    void *object; /* to glibc, a link map is a handle */

    search->source = "the program's path";
    for (int next = 0; !search->over && gc_nccl_has_drop_in() && (object = gc_nccl_open_client(&next)) != NULL;) {
        try_loader_path(search, object);
        dlclose(object);
    }
    search->source = "the loader's path";
    if (!search->over && dladdr1(&here, &symbol, &object, RTLD_DL_LINKMAP))
        try_loader_path(search, object);
    if (!search->finds)
        try_loader_choice(search);
}

/* Try the environment of PREFIX/bin/PROGRAM. Links stay as they are, since a venv's Python is a link out of it. */
static void try_beside(struct search *search, const char *program)
{
    const char *name = program ? strrchr(program, '/') : NULL;
    char prefix[PATH_MAX];

    if (!name || name - program < 4 || strncmp(name - 4, "/bin", 4) != 0)
        return;
    snprintf(prefix, sizeof prefix, "%.*s", (int)(name - 3 - program), program);
    try_prefix(search, prefix, IN_PYTHON);
}

static void try_python(struct search *search)
{
    char folder[PATH_MAX], program[PATH_MAX + sizeof "/python3"];

    search->source = "the running Python";
    if (dlsym(RTLD_DEFAULT, "Py_IsInitialized")) {
        try_beside(search, program_invocation_name);
        try_beside(search, (const char *)getauxval(AT_EXECFN));
    }
    try_prefix(search, follow(search, "VIRTUAL_ENV"), IN_PYTHON);
    try_prefix(search, follow(search, "CONDA_PREFIX"), IN_PYTHON);
    for (const char *list = follow(search, "PYTHONPATH"); next_entry(&list, ':', folder);)
        try_prefix(search, folder, WHEEL);
    search->source = "python3 on PATH";
    for (const char *list = secure_getenv("PATH"); !search->over && next_entry(&list, ':', folder);) {
        snprintf(program, sizeof program, "%s/python3", folder);
        if (*folder == '/' && access(program, X_OK) == 0) {
            try_beside(search, program);
            break;
        }
    }
    search->source = "pip's user folder";
    try_prefix(search, secure_getenv("HOME"), ".local/lib/python3*/site-packages/" WHEEL);
}

void gc_nccl_search_in(const char *path, const char *source, gc_nccl_found_fn *found)
{
    try_nccl_prefix(&(struct search){.found = found, .source = source}, path);
}

void gc_nccl_search(gc_nccl_found_fn *found)
{
    static const char *const nccl_variables[] = {"NCCL_HOME", "NCCL_ROOT", "NCCL_DIR", "EBROOTNCCL"};
    struct search search = {.found = found};

    try_loader_paths(&search);
    for (size_t i = 0; i < sizeof nccl_variables / sizeof *nccl_variables; i++)
        try_nccl_prefix(&search, follow(&search, nccl_variables[i]));
    try_prefix(&search, follow(&search, "NVHPC_ROOT"), IN_HPC_SDK);
    try_prefix(&search, follow(&search, "CUDA_HOME"), IN_PREFIX);
    try_prefix(&search, follow(&search, "CUDA_PATH"), IN_PREFIX);
    try_python(&search);
    search.source = "the usual prefixes";
    try_prefix(&search, "/", IN_ROOT);
}
