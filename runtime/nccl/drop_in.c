#include "runtime/nccl/drop_in.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "runtime/nccl/isolate.h"

/* A walk over the loaded objects, to the next whose dynamic section has `tag` with NCCL's name. */
struct walk {
    ElfW(Sxword) tag;
    int first, passed;
    char path[PATH_MAX];
};

bool gc_nccl_is_drop_in(void *library)
{
    return dlsym(library, "gpucoll_nccl_drop_in") != NULL;
}

bool gc_nccl_has_drop_in(void)
{
    void *library = dlopen(GC_NCCL_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    const bool has = library && gc_nccl_is_drop_in(library);

    if (library)
        dlclose(library);
    return has;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers */
static bool names_nccl(const struct dl_phdr_info *object, const ElfW(Dyn) * entries, ElfW(Sxword) tag)
{
    const char *strings = NULL;

    /* The loader has relocated this entry, unless the section is read-only. */
    for (const ElfW(Dyn) *entry = entries; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings =
                (const char *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->dlpi_addr ? object->dlpi_addr : 0));
    for (const ElfW(Dyn) *entry = entries; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag && strcmp(strings + entry->d_un.d_val, GC_NCCL_SONAME) == 0)
            return true;
    return false;
}

static int visit(struct dl_phdr_info *object, size_t size, void *data)
{
    struct walk *walk = data;

    (void)size;
    if (walk->passed++ < walk->first)
        return 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type == PT_DYNAMIC &&
            names_nccl(object, (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr), walk->tag)) {
            snprintf(walk->path, sizeof walk->path, "%s", object->dlpi_name);
            return 1;
        }
    }
    return 0;
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* The loader holds a lock during a walk, so the object is opened afterwards. The program's own has no name. */
static void *open_next(ElfW(Sxword) tag, int *next)
{
    void *object = NULL;

    for (struct walk walk = {tag, .first = *next}; !object && dl_iterate_phdr(visit, &walk); walk.passed = 0) {
        *next = walk.first = walk.passed;
        object = dlopen(*walk.path ? walk.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    }
    return object;
}

void *gc_nccl_open_hidden(void)
{
    void *library;

    for (int next = 0; (library = open_next(DT_SONAME, &next)) != NULL && gc_nccl_is_drop_in(library);)
        dlclose(library);
    return library;
}

void *gc_nccl_open_client(int *next)
{
    return open_next(DT_NEEDED, next);
}
