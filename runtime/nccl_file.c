#include "runtime/nccl_file.h"

#include <byteswap.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONSTANTS_MAX = 32 << 20 };

struct file {
    int descriptor;
    uint64_t size;
    ElfW(Ehdr) header;
};

static bool holds(const struct file *file, uint64_t offset, uint64_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset;
}

static bool read_at(const struct file *file, uint64_t offset, void *to, size_t bytes)
{
    return holds(file, offset, bytes) && pread(file->descriptor, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

static const ElfW(Ehdr) * own_header(void)
{
    static const char here;
    Dl_info self;

    return dladdr(&here, &self) ? self.dli_fbase : NULL;
}

static const char *processor_name(const ElfW(Ehdr) * header, const ElfW(Ehdr) * ours)
{
    const bool swapped = header->e_ident[EI_DATA] != ours->e_ident[EI_DATA];

    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return "a 32-bit one";
    switch (swapped ? bswap_16(header->e_machine) : header->e_machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_AARCH64:
        return "aarch64";
    case EM_PPC64:
        return header->e_ident[EI_DATA] == ELFDATA2LSB ? "ppc64le" : "ppc64";
    default:
        return "an unknown one";
    }
}

static bool is_whole(const struct file *file)
{
    ElfW(Phdr) segment;

    for (unsigned i = 0; i < file->header.e_phnum; i++)
        if (!read_at(file, file->header.e_phoff + i * sizeof segment, &segment, sizeof segment) ||
            (segment.p_type == PT_LOAD && !holds(file, segment.p_offset, segment.p_filesz)))
            return false;
    return true;
}

static bool is_loadable(struct file *file, char *reason, size_t size)
{
    const ElfW(Ehdr) *header = &file->header;
    const ElfW(Ehdr) *ours = own_header();
    const bool is_elf =
        read_at(file, 0, &file->header, sizeof file->header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;

    if (is_elf && ours &&
        (header->e_machine != ours->e_machine || header->e_ident[EI_CLASS] != ours->e_ident[EI_CLASS] ||
         header->e_ident[EI_DATA] != ours->e_ident[EI_DATA]))
        snprintf(reason, size, "it is built for another processor (%s)", processor_name(header, ours));
    else if (!is_elf || header->e_type != ET_DYN)
        snprintf(reason, size, "it is not a shared library");
    else if (!is_whole(file))
        snprintf(reason, size, "it is cut short, at %llu bytes", (unsigned long long)file->size);
    else
        return true;
    return false;
}

static bool read_section(const struct file *file, unsigned index, ElfW(Shdr) * section)
{
    return read_at(file, file->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool find_constants(const struct file *file, ElfW(Shdr) * section)
{
    ElfW(Shdr) names;
    char name[sizeof ".rodata"];

    if (!read_section(file, file->header.e_shstrndx, &names))
        return false;
    for (unsigned i = 0; i < file->header.e_shnum && read_section(file, i, section); i++)
        if (read_at(file, names.sh_offset + section->sh_name, name, sizeof name) &&
            memcmp(name, ".rodata", sizeof name) == 0)
            return true;
    return false;
}

/* Read a number of one to three digits, and step past it and past `then`. Returns -1 if the text is otherwise. */
static int take_number(const char **text, const char *then)
{
    const size_t digits = strspn(*text, "0123456789");
    const int number = digits >= 1 && digits <= 3 ? (int)strtol(*text, NULL, 10) : -1;

    if (number < 0 || strncmp(*text + digits, then, strlen(then)) != 0)
        return -1;
    *text += digits + strlen(then);
    return number;
}

/* `text` is what follows "NCCL version ": "2.28.9+cuda13.0", perhaps with a vendor's suffix before the plus. */
static bool parse_banner(const char *text, struct gc_nccl_build *build)
{
    const int major = take_number(&text, ".");
    const int minor = take_number(&text, ".");
    const int patch = take_number(&text, "");
    int cuda_major = 0;
    int cuda_minor = 0;

    text = strstr(text, "+cuda");
    if (major < 0 || minor < 0 || patch < 0 || !text)
        return false;
    text += strlen("+cuda");
    cuda_major = take_number(&text, ".");
    cuda_minor = take_number(&text, "");
    if (cuda_major < 0 || cuda_minor < 0)
        return false;
    build->version = major * 10000 + minor * 100 + patch;
    build->cuda = cuda_major * 1000 + cuda_minor * 10;
    return true;
}

/* No function of NCCL tells which CUDA it was built for: only the banner that it logs does. */
static void read_banner(const struct file *file, struct gc_nccl_build *build)
{
    static const char start[] = "NCCL version ";
    ElfW(Shdr) section;
    size_t bytes = 0;
    char *constants = NULL;

    if (!find_constants(file, &section))
        return;
    bytes = section.sh_size < CONSTANTS_MAX ? section.sh_size : CONSTANTS_MAX;
    constants = calloc(1, bytes + 1);
    if (constants && read_at(file, section.sh_offset, constants, bytes)) {
        const char *at = constants;

        while ((at = memmem(at, (size_t)(constants + bytes - at), start, strlen(start))) &&
               !parse_banner(at + strlen(start), build))
            at++;
    }
    free(constants);
}

bool gc_nccl_read_file(const char *path, struct gc_nccl_build *build, char *reason, size_t size)
{
    /* Without O_NONBLOCK, a named pipe would hold us for ever. */
    struct file file = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    bool loadable = false;

    *build = (struct gc_nccl_build){0};
    if (file.descriptor < 0) {
        snprintf(reason, size, "it cannot be opened (%s)", strerror(errno));
        return false;
    }
    if (fstat(file.descriptor, &status) == 0 && S_ISREG(status.st_mode))
        file.size = (uint64_t)status.st_size;
    loadable = is_loadable(&file, reason, size);
    if (loadable)
        read_banner(&file, build);
    close(file.descriptor);
    return loadable;
}
