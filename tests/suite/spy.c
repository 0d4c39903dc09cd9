/*
 * Points the library's own import slots at relays that note the call. Unlike a malloc defined in the program, this
 * leaves the sanitizers' allocator alone, and needs no guess at who the caller was.
 */
#include "tests/suite/spy.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/check.h"

/* clang-format off */
#define WATCHED(X) \
    X(malloc) X(calloc) X(realloc) X(aligned_alloc) X(posix_memalign) X(strdup) X(mmap) X(mmap64) \
    X(open) X(open64) X(openat) X(fopen) X(fopen64) X(memfd_create) X(shm_open) X(socket) X(dlopen) X(dlsym) \
    X(pthread_create) X(PMPI_Comm_dup) X(PMPI_Comm_split) X(PMPI_Op_create) X(PMPI_Type_commit)
/* clang-format on */

/* None takes more than six arguments, and all pass in integer registers. */
typedef intptr_t any_function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

static const char *_Atomic last_called;

/* The watchdog connects to other ranks when they are late, which no call waits for and no test can time. */
static void note_call(const char *name)
{
    char thread[16] = "";

    pthread_getname_np(pthread_self(), thread, sizeof thread);
    if (strcmp(thread, "gpucoll-watch") != 0)
        last_called = name;
}

#define X(name)                                                                                          \
    static any_function *real_##name;                                                                    \
    static intptr_t relay_##name(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f) \
    {                                                                                                    \
        note_call(#name);                                                                                \
        return real_##name(a, b, c, d, e, f);                                                            \
    }
WATCHED(X)
#undef X

#define X(name) {#name, &real_##name, relay_##name},
static const struct watch {
    const char *name;
    any_function **real, *relay;
} watches[] = {WATCHED(X)};
#undef X

/* glibc has made these addresses absolute. */
static uintptr_t dynamic_value(const struct link_map *library, int tag)
{
    for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

static void redirect(any_function **slot, const struct watch *watch, bool on)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

    if (mprotect((void *)((uintptr_t)slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
        GIVE_UP("cannot write to the library's slot for %s", watch->name);
    *(void **)watch->real = dlsym(RTLD_DEFAULT, watch->name);
    *slot = on ? watch->relay : *watch->real;
}

static void redirect_table(const struct link_map *library, int table_tag, int size_tag, bool on)
{
    const Elf64_Rela *table = (void *)dynamic_value(library, table_tag);
    const Elf64_Sym *symbols = (void *)dynamic_value(library, DT_SYMTAB);
    const char *names = (void *)dynamic_value(library, DT_STRTAB);
    size_t count = table && symbols && names ? dynamic_value(library, size_tag) / sizeof *table : 0;

    for (size_t i = 0; i < count; i++)
        for (const struct watch *watch = watches; watch < watches + COUNT_OF(watches); watch++)
            if (strcmp(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name, watch->name) == 0)
                redirect((any_function **)(library->l_addr + table[i].r_offset), watch, on);
}

static void redirect_all(bool on)
{
    struct link_map *library;
    Dl_info unused;

    if (!dladdr1(gpucoll_version(), &unused, (void **)&library, RTLD_DL_LINKMAP))
        GIVE_UP("cannot find libgpucoll in memory");
    redirect_table(library, DT_JMPREL, DT_PLTRELSZ, on);
    redirect_table(library, DT_RELA, DT_RELASZ, on);
}

void spy_start(void)
{
    last_called = NULL;
    redirect_all(true);
}

const char *spy_stop(void)
{
    redirect_all(false);
    return last_called;
}
