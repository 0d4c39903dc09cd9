#include "runtime/nccl_search.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELATIVE "a relative path would depend on the working folder"
#define WHEEL "nvidia/nccl/lib"

struct search {
    gc_nccl_found_fn *found;
    const char *source;
    int finds;
    bool over;
};

/* Patterns for the folders under a prefix that may hold the library. */
static const char *const in_prefix[] = {"", "lib", "lib64", "lib/*-linux-gnu", "targets/*/lib", "build/lib", NULL};
static const char *const in_hpc_sdk[] = {"comm_libs/nccl/lib", "comm_libs/*/nccl/lib", NULL};
static const char *const in_packages[] = {WHEEL, NULL};
static const char *const in_python[] = {"lib*/python3*/*-packages/" WHEEL, "lib", NULL};
static const char *const in_root[] = {
    "usr/local/cuda/lib64",
    "usr/local/cuda-*/lib64",
    "usr/local/lib*",
    "usr/local/nccl*/lib",
    "opt/cuda/lib64",
    "opt/nccl*/lib",
    "opt/nccl*/build/lib",
    "opt/nvidia/hpc_sdk/*/*/comm_libs/*/nccl/lib",
    "usr/local/lib*/python3*/*-packages/" WHEEL,
    "usr/lib*/python3*/*-packages/" WHEEL,
    NULL,
};

static void report(struct search *search, const char *path, const char *objection)
{
    if (search->over)
        return;
    search->finds++;
    search->over = search->found(path, search->source, *path == '/' ? objection : RELATIVE);
}

/* A link to nothing counts as a find, so that the user hears of it. */
static bool try_file(struct search *search, const char *folder, const char *name)
{
    const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
    char path[PATH_MAX];
    struct stat status;

    if (search->over || snprintf(path, sizeof path, "%s%s%s", folder, slash, name) >= (int)sizeof path ||
        lstat(path, &status) != 0)
        return false;
    report(search, path, NULL);
    return true;
}

static int newest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

/* Try the folders that match `pattern` under `prefix`, whose own characters are no pattern. */
static void try_pattern(struct search *search, const char *prefix, const char *pattern)
{
    char full[2 * PATH_MAX + 128];
    size_t length = strlen(prefix);
    size_t used = 0;
    glob_t folders = {0};

    if (length >= PATH_MAX)
        return;
    while (length && prefix[length - 1] == '/')
        length--;
    for (size_t i = 0; i < length; i++) {
        if (strchr("\\*?[", prefix[i]))
            full[used++] = '\\';
        full[used++] = prefix[i];
    }
    snprintf(full + used, sizeof full - used, "/%s", pattern);
    if (glob(full, GLOB_NOSORT, NULL, &folders) == 0) {
        qsort((void *)folders.gl_pathv, folders.gl_pathc, sizeof *folders.gl_pathv, newest_first);
        for (size_t i = 0; i < folders.gl_pathc; i++)
            if (!try_file(search, folders.gl_pathv[i], GC_NCCL_SONAME))
                try_file(search, folders.gl_pathv[i], "libnccl.so");
    }
    globfree(&folders);
}

static void try_prefix(struct search *search, const char *prefix, const char *const *patterns)
{
    for (; prefix && *prefix && *patterns && !search->over; patterns++)
        try_pattern(search, prefix, *patterns);
}

/* For a prefix that was said to be NCCL's, so that finding none there is news. */
static void try_nccl_prefix(struct search *search, const char *prefix)
{
    const int before = search->finds;

    try_prefix(search, prefix, in_prefix);
    if (search->finds == before && prefix && *prefix)
        report(search, prefix, access(prefix, F_OK) ? "it does not exist" : "it holds no " GC_NCCL_SONAME);
}

/* The value of a variable, which becomes the source of what is found next. */
static const char *follow(struct search *search, const char *variable)
{
    search->source = variable;
    return secure_getenv(variable);
}

/* What ldconfig writes, since glibc 2.2. Before 2.32 it follows a table in an older format. */
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t entries, unused[6];
};
struct cache_entry {
    uint32_t flags, name, path, unused[3]; /* name and path are offsets from the header */
};

static void try_cache_entries(struct search *search, const char *cache, size_t size)
{
    struct cache_header header;
    struct cache_entry entry;

    if (size < sizeof header)
        return;
    memcpy(&header, cache, sizeof header);
    for (size_t i = 0; i < header.entries && sizeof header + (i + 1) * sizeof entry <= size; i++) {
        memcpy(&entry, cache + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.name + sizeof GC_NCCL_SONAME <= size && entry.path < size &&
            memcmp(cache + entry.name, GC_NCCL_SONAME, sizeof GC_NCCL_SONAME) == 0 &&
            memchr(cache + entry.path, 0, size - entry.path))
            report(search, cache + entry.path, NULL);
    }
}

static void try_cache(struct search *search)
{
    const int file = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    struct stat status;
    const char *start = NULL;
    char *bytes = MAP_FAILED;

    if (file < 0)
        return;
    if (fstat(file, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return;
    search->source = "ld.so.cache";
    start = memmem(bytes, (size_t)status.st_size, CACHE_MAGIC, strlen(CACHE_MAGIC));
    if (start)
        try_cache_entries(search, start, (size_t)(bytes + status.st_size - start));
    munmap(bytes, (size_t)status.st_size);
}

/* The folders in which a dlopen() from this code would look: rpaths, LD_LIBRARY_PATH, and the loader's own. */
static Dl_serinfo *loader_folders(void)
{
    Dl_serinfo size;
    Dl_serinfo *list = NULL;
    Dl_info symbol;
    void *self = NULL; /* to glibc, a link map is a handle */

    if (!dladdr1((const void *)in_root, &symbol, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_SERINFOSIZE, &size))
        return NULL;
    list = calloc(1, size.dls_size + sizeof size);
    if (list && (dlinfo(self, RTLD_DI_SERINFOSIZE, list) || dlinfo(self, RTLD_DI_SERINFO, list))) {
        free(list);
        return NULL;
    }
    return list;
}

/* The loader's own folders end the list, and it reads its cache just before them, but it does not mark them. */
static bool is_built_in(const Dl_serpath *folder, const Dl_serpath *end)
{
    const char *name = folder->dls_name + (strncmp(folder->dls_name, "/usr/", 5) == 0 ? 4 : 0);
    const char *last = strrchr(name, '/');

    for (const Dl_serpath *later = folder + 1; later < end; later++)
        if (strcmp(later->dls_name, folder->dls_name) == 0)
            return false;
    return strncmp(name, "/lib", 4) == 0 && (last == name || strstr(last, "-linux-"));
}

/* dlopen() by soname would stop at the first file, good or bad, and would look in the working folder if told to. */
static void try_loader_path(struct search *search)
{
    Dl_serinfo *list = loader_folders();
    const Dl_serpath *folders = list ? list->dls_serpath : NULL;
    const unsigned count = list ? list->dls_cnt : 0;
    unsigned own = count;

    while (own && is_built_in(&folders[own - 1], &folders[count]))
        own--;
    search->source = "LD_LIBRARY_PATH or rpath";
    for (unsigned i = 0; i < own; i++)
        try_file(search, folders[i].dls_name, GC_NCCL_SONAME);
    if (!search->over)
        try_cache(search);
    search->source = "the system's folders";
    for (unsigned i = own; i < count; i++)
        try_file(search, folders[i].dls_name, GC_NCCL_SONAME);
    free(list);
}

/* Try the environment of PREFIX/bin/PROGRAM. Links stay as they are, since a venv's Python is a link out of it. */
static void try_beside(struct search *search, const char *program)
{
    const char *name = program ? strrchr(program, '/') : NULL;
    char prefix[PATH_MAX];

    if (!name || name - program < 4 || strncmp(name - 4, "/bin", 4) != 0)
        return;
    snprintf(prefix, sizeof prefix, "%.*s", (int)(name - 3 - program), program);
    try_prefix(search, prefix, in_python);
}

/* Copy the next entry of a list with colons, and step past it. */
static bool next_entry(const char **list, char entry[static PATH_MAX])
{
    size_t length = 0;

    if (!*list || !**list)
        return false;
    length = strcspn(*list, ":");
    snprintf(entry, PATH_MAX, "%.*s", (int)length, *list);
    *list += length + ((*list)[length] == ':');
    return true;
}

static void try_python_on_path(struct search *search)
{
    char folder[PATH_MAX];
    char program[PATH_MAX + sizeof "/python3"];

    search->source = "python3 on PATH";
    for (const char *list = secure_getenv("PATH"); !search->over && next_entry(&list, folder);) {
        snprintf(program, sizeof program, "%s/python3", folder);
        if (*folder == '/' && access(program, X_OK) == 0) {
            try_beside(search, program);
            return;
        }
    }
}

static void try_python(struct search *search)
{
    static const char *const in_home[] = {".local/lib/python3*/site-packages/" WHEEL, NULL};
    char folder[PATH_MAX];

    search->source = "the running Python";
    if (dlsym(RTLD_DEFAULT, "Py_IsInitialized")) {
        try_beside(search, program_invocation_name);
        try_beside(search, (const char *)getauxval(AT_EXECFN));
    }
    try_prefix(search, follow(search, "VIRTUAL_ENV"), in_python);
    try_prefix(search, follow(search, "CONDA_PREFIX"), in_python);
    for (const char *list = follow(search, "PYTHONPATH"); next_entry(&list, folder);)
        try_prefix(search, folder, in_packages);
    try_python_on_path(search);
    search->source = "pip's user folder";
    try_prefix(search, secure_getenv("HOME"), in_home);
}

void gc_nccl_search_in(const char *path, const char *source, gc_nccl_found_fn *found)
{
    struct search search = {.found = found, .source = source};
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        try_nccl_prefix(&search, path);
    else
        report(&search, path, NULL);
}

void gc_nccl_search(gc_nccl_found_fn *found)
{
    static const char *const nccl_variables[] = {"NCCL_HOME", "NCCL_ROOT", "NCCL_DIR", "EBROOTNCCL"};
    struct search search = {.found = found};

    try_loader_path(&search);
    for (size_t i = 0; i < sizeof nccl_variables / sizeof *nccl_variables && !search.over; i++)
        try_nccl_prefix(&search, follow(&search, nccl_variables[i]));
    try_prefix(&search, follow(&search, "NVHPC_ROOT"), in_hpc_sdk);
    try_prefix(&search, follow(&search, "CUDA_HOME"), in_prefix);
    try_prefix(&search, follow(&search, "CUDA_PATH"), in_prefix);
    try_python(&search);
    search.source = "the usual prefixes";
    try_prefix(&search, "/", in_root);
}
