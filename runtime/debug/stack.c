/*
 * The main thread may be stopped inside malloc() or the loader. So all that could need their locks runs as an errand,
 * which publishes each step as it goes, and the caller prints what is there at the deadline.
 */
#include "runtime/debug/stack.h"

#include <stdio.h>

#include "runtime/base/wait.h"
#include "runtime/debug/errand.h"
#include "runtime/debug/outline.h"
#include "runtime/debug/stack_frames.h"
#include "runtime/debug/text.h"

enum { PYTHON_PATIENCE_MS = 750, PRINTING_MS = 50 };

static int64_t deadline;
static struct gc_python_stack python;
static struct gc_place native_frames[GC_STACK_DEPTH];
static struct gc_outline outline;
static struct gc_source sources[GC_OUTLINE_FRAMES];
static atomic_bool is_outlined;
static atomic_int resolved;

static int milliseconds_left(void)
{
    return (int)((deadline - gc_now()) / 1000000);
}

/* A function has several symbols, of which the program knows the plainest. */
static void drop_alias_prefix(char *name)
{
    size_t length = gc_text_starts(name, "__libc_") ? strlen("__libc_") : strspn(name, "_");

    if (gc_text_starts(name, "PMPI_") || gc_text_starts(name, "pmpi_"))
        length = 1;
    memmove(name, name + length, strlen(name + length) + 1);
}

static void resolve(const struct gc_place *place, struct gc_source *source)
{
    if (!place->offset || !gc_outline_is_system(place)) {
        gc_place_resolve(place, milliseconds_left(), source);
        return;
    }
    gc_place_resolve_symbol(place, milliseconds_left(), source);
    drop_alias_prefix(source->function);
}

/* Load libdw while the main thread can still give up the loader's lock. */
static void warm_up(void)
{
    struct gc_place place;
    struct gc_source unused;

    gc_site_locate(__builtin_return_address(0), &place);
    gc_place_resolve_symbol(&place, milliseconds_left() / 2, &unused);
}

static void make_outline(const struct gc_native_stack *native)
{
    const bool has_python = python.count > 0 && pthread_equal(python.thread, native->thread);
    struct gc_place interpreter;

    for (int i = 0; i < native->count; i++)
        gc_site_locate(native->frames[i], &native_frames[i]);
    gc_site_locate(python.interpreter, &interpreter);
    gc_outline_add_native(&outline, native_frames, native->count, has_python ? interpreter.path : NULL);
    if (has_python)
        gc_outline_add_python(&outline, python.frames, python.count);
    atomic_store(&is_outlined, true);
}

static void read_native(void *unused)
{
    const struct gc_native_stack *native;

    (void)unused;
    warm_up();
    native = gc_native_stack_read(deadline);
    if (!native)
        return;
    make_outline(native);
    for (int i = 0; i < outline.count; i++) {
        resolve(outline.frames[i], &sources[i]);
        atomic_store(&resolved, i + 1);
    }
}

static void read_stacks(void)
{
    static struct gc_errand errand = {.name = "gpucoll-stack", .run = read_native};

    deadline = gc_deadline_in(GC_STACK_PATIENCE_MS - PRINTING_MS);
    gc_python_stack_read(&python, gc_deadline_in(PYTHON_PATIENCE_MS));
    gc_errand_run(&errand, NULL, deadline);
}

static bool append(char *text, size_t size, const struct gc_source *source)
{
    const size_t used = strlen(text);
    char line[sizeof *source];

    gc_source_format(source, line, sizeof line);
    if (used + strlen(line) + 1 >= size)
        return false;
    snprintf(text + used, size - used, "%s\n", line);
    return true;
}

static void print(const struct gc_outline *shown, int known, char *text, size_t size)
{
    for (int i = 0; i < shown->count; i++) {
        struct gc_source unread;

        gc_place_resolve(shown->frames[i], 0, &unread);
        if (!append(text, size, i < known ? &sources[i] : &unread))
            return;
    }
}

void gc_stack_describe(char *text, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct gc_outline python_alone = {0};

    if (size == 0)
        return;
    text[0] = '\0';
    pthread_once(&once, read_stacks);
    if (atomic_load(&is_outlined)) {
        print(&outline, atomic_load(&resolved), text, size);
        return;
    }
    gc_outline_add_python(&python_alone, python.frames, python.count);
    print(&python_alone, 0, text, size);
}
