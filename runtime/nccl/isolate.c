/*
 * When a library needs libnccl.so.2, the loader first looks for that soname among all that are loaded, RTLD_LOCAL or
 * not. So a PyTorch imported after us would get our NCCL in place of its own, and fail on the first function that ours
 * lacks. dlmopen() is no way out: NCCL would get a second libcuda, which knows none of the program's contexts.
 *
 * So we blank the soname of a copy that we load, in this process's memory alone. Whoever asks later gets the file that
 * they would have got without us; if it is the same file, the loader knows it by its inode, and shares it.
 */
#include "runtime/nccl/isolate.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/error.h"
#include "runtime/nccl/drop_in.h"

struct page {
    uintptr_t start, size;
    int protection;
};

/* For dl_iterate_phdr(): if the page is this object's, work out how the loader left it protected. */
static int find_protection(struct dl_phdr_info *object, size_t size, void *data)
{
    struct page *page = data;
    bool sealed = false;

    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = (object->dlpi_addr + segment->p_vaddr) & -page->size;
        const uintptr_t end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;

        if (segment->p_type == PT_LOAD && start <= page->start && page->start < end)
            page->protection =
                PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
        if (segment->p_type == PT_GNU_RELRO && start <= page->start && page->start + page->size <= end)
            sealed = true;
    }
    if (sealed)
        page->protection = PROT_READ;
    return page->protection;
}

static bool blank(ElfW(Dyn) * entry)
{
    struct page page = {.size = (uintptr_t)sysconf(_SC_PAGESIZE)};
    char *start = (char *)&entry->d_un - (uintptr_t)&entry->d_un % page.size;

    page.start = (uintptr_t)start;
    if (!dl_iterate_phdr(find_protection, &page) || mprotect(start, page.size, page.protection | PROT_WRITE) != 0)
        return false;
    entry->d_un.d_val = 0; /* every string table starts with "" */
    mprotect(start, page.size, page.protection);
    return true;
}

static bool forget_soname(void *library)
{
    struct link_map *map = NULL;

    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return false;
    for (ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_SONAME)
            return blank(entry);
    return true;
}

/* The NCCL whose functions stand in the global scope, whatever its name, or NULL. Our own passes calls back. */
static struct link_map *global_copy(void)
{
    const void *function = dlsym(RTLD_DEFAULT, "ncclGetVersion");
    struct link_map *map = NULL;
    Dl_info symbol;

    return function && dladdr1(function, &symbol, (void **)&map, RTLD_DL_LINKMAP) && !gc_nccl_is_drop_in(RTLD_DEFAULT)
               ? map
               : NULL;
}

static void warn_of_clash(const char *path)
{
    gc_log(GC_LOG_WARN, "libraries that load from now on will get %s as their NCCL.\nImport PyTorch first.", path);
}

static bool is_resident(void)
{
    void *library = dlopen(GC_NCCL_SONAME, RTLD_LAZY | RTLD_NOLOAD);

    return library && dlclose(library) == 0;
}

/*
 * The loader also remembers the name by which a library was opened, so this copy cannot be the one that we keep. Where
 * our drop-in has the name, only a new namespace searches for it.
 */
bool gc_nccl_ask_loader(char *path, size_t size)
{
    const bool has_drop_in = gc_nccl_has_drop_in();
    void *library = has_drop_in     ? dlmopen(LM_ID_NEWLM, GC_NCCL_SONAME, RTLD_LAZY)
                    : is_resident() ? NULL
                                    : dlopen(GC_NCCL_SONAME, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map = NULL;

    if (!library)
        return false;
    snprintf(path, size, "%s", dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : "");
    dlclose(library);
    if (!has_drop_in && is_resident())
        warn_of_clash(path);
    return *path;
}

void *gc_nccl_open_resident(const char **path)
{
    void *library = gc_nccl_has_drop_in() ? gc_nccl_open_hidden() : dlopen(GC_NCCL_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = library ? NULL : global_copy();

    if (map && *map->l_name)
        library = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return NULL;
    *path = map->l_name;
    return library;
}

void *gc_nccl_open_private(const char *path, char *reason, size_t size)
{
    /*
     * NCCL calls some of its own public functions through the global scope. RTLD_NOW binds those calls before another
     * copy can enter that scope, and RTLD_DEEPBIND keeps them from one that is there already. We take the second only
     * when we must, since it also bypasses the program's own malloc.
     */
    const int deep = global_copy() ? RTLD_DEEPBIND : 0;
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    if (library) /* someone else's, whose name is not ours to take */
        return library;
    if (deep && (dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init"))) {
        snprintf(reason, size, "the process has another NCCL, and under a sanitizer two cannot be kept apart");
        return NULL;
    }
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL | deep);
    if (!library)
        snprintf(reason, size, "it does not load (%s)", dlerror());
    else if (!forget_soname(library))
        warn_of_clash(path);
    return library;
}
