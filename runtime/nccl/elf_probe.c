#include "runtime/nccl/elf_probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BANNER "NCCL version "

enum { CONSTANTS_MAX = 32 << 20 };

static bool read_at(int file, uint64_t offset, void *to, size_t bytes)
{
    return pread(file, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

static const char *check_headers(int file, ElfW(Ehdr) * header)
{
    static const char here;
    Dl_info self;
    const ElfW(Ehdr) *ours = dladdr(&here, &self) ? self.dli_fbase : header;
    ElfW(Phdr) segment;

    if (!read_at(file, 0, header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not a shared library";
    if (header->e_machine != ours->e_machine || memcmp(header->e_ident, ours->e_ident, EI_DATA + 1) != 0)
        return "it is built for another processor";
    for (unsigned i = 0; i < header->e_phnum; i++)
        if (!read_at(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment) ||
            (segment.p_filesz && !read_at(file, segment.p_offset + segment.p_filesz - 1, &(char){0}, 1)))
            return "it is cut short";
    return NULL;
}

static bool find_constants(int file, const ElfW(Ehdr) * header, ElfW(Shdr) * section)
{
    ElfW(Shdr) names;
    char name[sizeof ".rodata"];

    if (!read_at(file, header->e_shoff + header->e_shstrndx * sizeof names, &names, sizeof names))
        return false;
    for (unsigned i = 0; i < header->e_shnum; i++)
        if (read_at(file, header->e_shoff + i * sizeof *section, section, sizeof *section) &&
            read_at(file, names.sh_offset + section->sh_name, name, sizeof name) &&
            memcmp(name, ".rodata", sizeof name) == 0)
            return section->sh_size <= CONSTANTS_MAX;
    return false;
}

/* "NCCL version 2.28.9+cuda13.0", perhaps with a vendor's suffix before the plus. */
static void parse_banner(const char *text, struct gc_nccl_build *build)
{
    const char *cuda = strstr(text, "+cuda");
    int n[5];

    /* NOLINTNEXTLINE(cert-err34-c): three digits cannot overflow */
    if (cuda && sscanf(text, BANNER "%3d.%3d.%3d", n, n + 1, n + 2) + sscanf(cuda, "+cuda%3d.%3d", n + 3, n + 4) == 5)
        *build = (struct gc_nccl_build){n[0] * 10000 + n[1] * 100 + n[2], n[3] * 1000 + n[4] * 10};
}

/* No function of NCCL tells which CUDA it was built for: only the banner that it logs does. */
static void read_banner(int file, const ElfW(Ehdr) * header, struct gc_nccl_build *build)
{
    ElfW(Shdr) section;
    char *text = find_constants(file, header, &section) ? calloc(1, section.sh_size + 1) : NULL;

    if (text && read_at(file, section.sh_offset, text, section.sh_size))
        for (const char *at = text, *end = text + section.sh_size;
             !build->version && (at = memmem(at, (size_t)(end - at), BANNER, strlen(BANNER))); at++)
            parse_banner(at, build);
    free(text);
}

const char *gc_nccl_probe(const char *path, struct gc_nccl_build *build)
{
    /* Without O_NONBLOCK, a named pipe would hold us for ever. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *objection;
    ElfW(Ehdr) header;

    *build = (struct gc_nccl_build){0};
    if (file < 0)
        return access(path, F_OK) ? "it does not exist" : "it cannot be read";
    objection = check_headers(file, &header);
    if (!objection)
        read_banner(file, &header, build);
    close(file);
    return objection;
}
