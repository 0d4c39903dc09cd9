#include "bindings/mpi/site.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_SEGMENTS = 8 };

struct gm_span gm_fortran_span, gm_own_span;

static struct gm_span segments[MOST_SEGMENTS];
static int segment_count;

static bool is_fortran_library(const char *path)
{
    static const char *const names[] = {"libmpi_mpifh", "libmpi_usempi", "libmpifort", "libmpichfort"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(basename(path), names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static int note_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        const struct gm_span span = {object->dlpi_addr + header->p_vaddr, header->p_memsz};

        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        if ((uintptr_t)note_segments - span.start < span.size)
            gm_own_span = span;
        else if (is_fortran_library(object->dlpi_name) && segment_count < MOST_SEGMENTS)
            segments[segment_count++] = span;
    }
    return 0;
}

void gm_sites_begin(void)
{
    uintptr_t start = UINTPTR_MAX, end = 0;

    dl_iterate_phdr(note_segments, NULL);
    for (int i = 0; i < segment_count; i++) {
        if (segments[i].start < start)
            start = segments[i].start;
        if (segments[i].start + segments[i].size > end)
            end = segments[i].start + segments[i].size;
    }
    if (segment_count > 0)
        gm_fortran_span = (struct gm_span){start, end - start};
}

static int is_in_fortran_library(gpucoll_site_t site)
{
    for (int i = 0; i < segment_count; i++)
        if (gm_span_holds(&segments[i], site))
            return true;
    return false;
}

gpucoll_site_t gm_site_outside_fortran(gpucoll_site_t site, const void *frame)
{
    return is_in_fortran_library(site) ? gpucoll_site_find(site, frame, is_in_fortran_library) : site;
}
