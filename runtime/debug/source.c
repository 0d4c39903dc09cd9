/* From a place to a line of source. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/debug/binary.h"
#include "runtime/debug/errand.h"
#include "runtime/debug/lookup.h"
#include "runtime/debug/site.h"
#include "runtime/debug/text.h"

struct query {
    struct gc_place place;
    bool wants_line;
    struct gc_source source;
};

/* The return address may belong to the next line, or to the next function. */
static uint64_t address_of_call(const struct gc_place *place)
{
    return place->offset - 1;
}

static void answer(void *data)
{
    static atomic_bool is_answering;
    struct query *query = data;
    struct gc_dwfl_module *module;

    /* A fork in the middle of an answer leaves libdw's records half made. */
    if (atomic_exchange(&is_answering, true))
        gc_binary_forget_all();
    module = gc_binary_open(&query->place);
    if (module && query->wants_line)
        gc_lookup_line(module, address_of_call(&query->place), &query->source);
    if (module && !query->source.function[0])
        gc_lookup_symbol(module, address_of_call(&query->place), &query->source);
    atomic_store(&is_answering, false);
}

static void describe_unread(const struct gc_place *place, struct gc_source *source)
{
    const char *file = gc_text_file_name(place->path);

    gc_text_copy(source->path, sizeof source->path, place->path);
    if (place->offset) {
        snprintf(source->line, sizeof source->line, "%.100s+0x%" PRIx64, file, address_of_call(place));
        return;
    }
    gc_text_copy(source->function, sizeof source->function, place->function);
    if (*file)
        snprintf(source->line, sizeof source->line, place->line ? "%.100s:%" PRIu64 : "%.100s", file, place->line);
}

static void resolve(const struct gc_place *place, bool wants_line, int milliseconds, struct gc_source *source)
{
    static struct query copy;
    static struct gc_errand errand = {.name = "gpucoll-lines", .run = answer, .data = &copy, .size = sizeof copy};
    struct query query = {.place = *place, .wants_line = wants_line};

    /* It may have come from another process. */
    query.place.function[sizeof place->function - 1] = '\0';
    query.place.path[sizeof place->path - 1] = '\0';
    describe_unread(&query.place, &query.source);
    if (place->offset)
        gc_errand_run(&errand, &query, gc_deadline_in(milliseconds));
    *source = query.source;
    gc_text_copy(source->line, sizeof source->line, source->line);
}

void gc_place_resolve(const struct gc_place *place, int milliseconds, struct gc_source *source)
{
    resolve(place, true, milliseconds, source);
}

void gc_place_resolve_symbol(const struct gc_place *place, int milliseconds, struct gc_source *source)
{
    resolve(place, false, milliseconds, source);
}

const char *gc_source_format(const struct gc_source *source, char *text, size_t size)
{
    const bool has_both = source->function[0] && source->line[0];
    char whole[sizeof source->function + sizeof source->line + sizeof " ()"];

    snprintf(whole, sizeof whole, has_both ? "%.127s (%.127s)" : "%.127s%.127s", source->function, source->line);
    gc_text_copy(text, size, whole);
    return text;
}
