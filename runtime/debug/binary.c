#include "runtime/debug/binary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CACHED = 32 };

struct binary {
    struct gc_place place; /* any in it */
    struct gc_dwfl *session;
    struct gc_dwfl_module *module;
    uint64_t last_use;
};

static struct binary binaries[CACHED];
static uint64_t uses;

static struct gc_elf *map(int fd)
{
    struct gc_elf *elf = gc_libdw.elf_begin(fd, GC_ELF_C_READ_MMAP_PRIVATE, NULL);

    if (elf && gc_libdw.elf_cntl(elf, GC_ELF_C_FDREAD) != 0) {
        gc_libdw.elf_end(elf);
        return NULL;
    }
    return elf;
}

/* Left to open the file itself, libdwfl would keep the descriptor. */
static int find_elf(struct gc_dwfl_module *module, void **data, const char *path, uint64_t base, char **name,
                    struct gc_elf **elf)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    (void)module, (void)data, (void)base, (void)name;
    if (fd >= 0) {
        *elf = map(fd);
        close(fd);
    }
    return -1;
}

/* libdwfl's own search would ask a debuginfod server. */
static int find_no_debuginfo(struct gc_dwfl_module *module, void **data, const char *path, uint64_t base,
                             const char *file, const char *link, uint32_t checksum, char **name)
{
    (void)module, (void)data, (void)path, (void)base, (void)file, (void)link, (void)checksum, (void)name;
    return -1;
}

static bool is_here(const struct gc_place *place)
{
    struct stat file;

    return place->path[0] == '/' && stat(place->path, &file) == 0 && S_ISREG(file.st_mode) &&
           (uint64_t)file.st_size == place->file_size;
}

static void replace(struct binary *binary, const struct gc_place *place)
{
    static const struct gc_dwfl_callbacks callbacks = {.find_elf = find_elf, .find_debuginfo = find_no_debuginfo};

    gc_libdw.dwfl_end(binary->session);
    *binary = (struct binary){.place = *place, .session = gc_libdw.dwfl_begin(&callbacks), .last_use = ++uses};
    if (!binary->session)
        return;
    binary->module = gc_libdw.dwfl_report_module(binary->session, place->path, 0, INT64_MAX);
    gc_libdw.dwfl_report_end(binary->session, NULL, NULL);
}

struct gc_dwfl_module *gc_binary_open(const struct gc_place *place)
{
    struct binary *oldest = binaries;

    for (struct binary *binary = binaries; binary < binaries + CACHED; binary++) {
        if (binary->place.file_size == place->file_size && strcmp(binary->place.path, place->path) == 0) {
            binary->last_use = ++uses;
            return binary->module;
        }
        if (binary->last_use < oldest->last_use)
            oldest = binary;
    }
    if (!is_here(place) || !gc_libdw_load())
        return NULL;
    replace(oldest, place);
    return oldest->module;
}

void gc_binary_forget_all(void)
{
    memset(binaries, 0, sizeof binaries);
}
