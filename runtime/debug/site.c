/* From a site to a place. */
#include "runtime/debug/site.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/host_info.h"
#include "runtime/debug/text.h"

enum { SCRIPT_SITES = 16384 };

struct script_site {
    atomic_bool is_written;
    struct gc_place place;
};

/* The loaded segment that holds an address. */
struct segment {
    uintptr_t address, bias, start, end;
    char name[PATH_MAX];
};

/* One array, so that its address tells such a site from a return address. Only the part in use takes memory. */
static struct script_site script_sites[SCRIPT_SITES];
static atomic_size_t script_site_count;

static bool holds(const struct script_site *site, const struct gc_place *place)
{
    return atomic_load(&site->is_written) && memcmp(&site->place, place, sizeof *place) == 0;
}

gc_site gc_site_create(const char *function, const char *file, int line)
{
    struct gc_place place = {.line = line > 0 ? line : 0};
    size_t count = atomic_load(&script_site_count), i = 0;

    gc_text_copy(place.function, sizeof place.function, function ? function : "");
    gc_text_copy(place.path, sizeof place.path, gc_text_tail(file ? file : "", sizeof place.path));
    do {
        for (; i < count; i++)
            if (holds(&script_sites[i], &place))
                return &script_sites[i];
        if (count == SCRIPT_SITES)
            return NULL;
    } while (!atomic_compare_exchange_weak(&script_site_count, &count, count + 1));
    script_sites[count].place = place;
    atomic_store(&script_sites[count].is_written, true);
    return &script_sites[count];
}

static int find_segment(struct dl_phdr_info *binary, size_t size, void *context)
{
    struct segment *segment = context;

    (void)size;
    for (int i = 0; i < binary->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &binary->dlpi_phdr[i];

        segment->start = binary->dlpi_addr + header->p_vaddr;
        segment->end = segment->start + header->p_filesz;
        if (header->p_type == PT_LOAD && segment->address >= segment->start && segment->address < segment->end) {
            segment->bias = binary->dlpi_addr;
            snprintf(segment->name, sizeof segment->name, "%s",
                     *binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe");
            return 1;
        }
    }
    return 0;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
    const ssize_t length = readlink(link, path, PATH_MAX - 1);

    path[length < 0 ? 0 : length] = '\0';
    return path[0] == '/';
}

/* The loader's name may be relative to a folder that the program has left, or belong to a newer file by now. */
static bool find_path(const struct segment *segment, char path[PATH_MAX])
{
    const uintptr_t mask = gc_page_size() - 1;
    char link[64];

    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, segment->start & ~mask,
             (segment->end + mask) & ~mask);
    return read_link(link, path) || realpath(segment->name, path) || read_link(segment->name, path);
}

static void locate_address(uintptr_t address, struct gc_place *place)
{
    /* A call that never returns can be the last instruction of its segment. */
    struct segment segment = {.address = address - 1};
    char path[PATH_MAX], *mark;
    struct stat file;

    if (!dl_iterate_phdr(find_segment, &segment) || !find_path(&segment, path))
        return;
    place->offset = address - segment.bias;
    if (stat(path, &file) == 0)
        place->file_size = file.st_size;
    else if ((mark = strstr(path, " (deleted)")))
        *mark = '\0';
    memccpy(place->path, gc_text_tail(path, sizeof place->path), 0, sizeof place->path);
}

void gc_site_locate(gc_site site, struct gc_place *place)
{
    const size_t index = ((uintptr_t)site - (uintptr_t)script_sites) / sizeof *script_sites;

    memset(place, 0, sizeof *place);
    if (index < SCRIPT_SITES)
        *place = script_sites[index].place;
    else if (site)
        locate_address((uintptr_t)site, place);
}
