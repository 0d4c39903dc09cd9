#include "runtime/debug/outline.h"

#include "runtime/debug/text.h"

static const char *const c_libraries[] = {"libc.so", "libc-2.", "libpthread", "librt.so", "ld-linux", NULL};
static const char *const communication_libraries[] = {
    "libgpucoll", "libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libopen-pal", "libopen-rte", "libpmix",
    "libevent_",  "libmca_", "mca_",    "libucp.",  "libucs.",    "libuct",    "libfabric",   "libpsm",      NULL,
};

static bool is_in(const struct gc_place *place, const char *const *libraries)
{
    for (; *libraries; libraries++)
        if (gc_text_starts(gc_text_file_name(place->path), *libraries))
            return true;
    return false;
}

bool gc_outline_is_system(const struct gc_place *place)
{
    return is_in(place, c_libraries) || is_in(place, communication_libraries);
}

/* Below main() lie one or two functions of the C library's, and then the program's _start. */
static int count_without_start_up(const struct gc_place *frames, int count)
{
    if (count < 3 || is_in(&frames[count - 1], c_libraries) || !is_in(&frames[count - 2], c_libraries))
        return count;
    return is_in(&frames[count - 3], c_libraries) ? count - 3 : count - 2;
}

void gc_outline_add_native(struct gc_outline *outline, const struct gc_place *frames, int count,
                           const char *interpreter)
{
    const int limit = interpreter ? GC_OUTLINE_FRAMES_ABOVE_PYTHON : GC_OUTLINE_FRAMES;

    count = count_without_start_up(frames, count);
    for (int i = 0; i < count && outline->count < limit; i++) {
        const bool is_inner = i + 1 < count && gc_outline_is_system(&frames[i]) && gc_outline_is_system(&frames[i + 1]);

        if (interpreter && strcmp(frames[i].path, interpreter) == 0)
            return;
        if (frames[i].offset && !is_inner)
            outline->frames[outline->count++] = &frames[i];
    }
}

static bool is_in_package(const struct gc_place *place)
{
    static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3",
                                        "<frozen "};

    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(place->path, marks[i]))
            return true;
    return false;
}

void gc_outline_add_python(struct gc_outline *outline, const struct gc_place *frames, int count)
{
    int spare = GC_OUTLINE_FRAMES - outline->count - 1;

    for (int i = 1; i < count; i++)
        spare -= !is_in_package(&frames[i]);
    for (int i = 0; i < count && outline->count < GC_OUTLINE_FRAMES; i++)
        if (i == 0 || !is_in_package(&frames[i]) || spare-- > 0)
            outline->frames[outline->count++] = &frames[i];
}
