/* This reads frames through the stable ABI. It runs no Python code, so the program cannot take the GIL back meanwhile.
 */
#include <dlfcn.h>

#include "runtime/debug/errand.h"
#include "runtime/debug/stack_frames.h"
#include "runtime/debug/text.h"

struct object;

#define FUNCTIONS(X)                                                                             \
    X(int, Py_IsInitialized, (void))                                                             \
    X(int, PyGILState_Ensure, (void))                                                            \
    X(void, PyGILState_Release, (int))                                                           \
    X(void, Py_DecRef, (struct object *))                                                        \
    X(void, PyErr_Clear, (void))                                                                 \
    X(struct object *, PySys_GetObject, (const char *))                                          \
    X(struct object *, PyObject_CallObject, (struct object *, struct object *))                  \
    X(struct object *, PyObject_GetAttrString, (struct object *, const char *))                  \
    X(int, PyObject_IsTrue, (struct object *))                                                   \
    X(int, PyDict_Next, (struct object *, ptrdiff_t *, struct object **, struct object **))      \
    X(unsigned long, PyLong_AsUnsignedLong, (struct object *))                                   \
    X(struct object *, PyUnicode_AsEncodedString, (struct object *, const char *, const char *)) \
    X(const char *, PyBytes_AsString, (struct object *))

static struct {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(X)
#undef X
} python;

static bool find_functions(void)
{
    int missing = 0;

#define X(result, name, parameters) missing += !(*(void **)&python.name = dlsym(RTLD_DEFAULT, #name));
    FUNCTIONS(X)
#undef X
    return missing == 0;
}

static struct object *or_clear_error(struct object *result)
{
    if (!result)
        python.PyErr_Clear();
    return result;
}

/* NULL if it is None or 0 too. */
static struct object *attribute(struct object *owner, const char *name)
{
    struct object *value = owner ? or_clear_error(python.PyObject_GetAttrString(owner, name)) : NULL;

    if (!value || python.PyObject_IsTrue(value) == 1)
        return value;
    python.Py_DecRef(value);
    return NULL;
}

static struct object *call_sys(const char *name)
{
    struct object *function = python.PySys_GetObject(name);

    return function ? or_clear_error(python.PyObject_CallObject(function, NULL)) : NULL;
}

static void read_text(struct object *code, const char *name, char *to, size_t size)
{
    struct object *text = attribute(code, name);
    struct object *bytes = text ? or_clear_error(python.PyUnicode_AsEncodedString(text, "utf-8", "replace")) : NULL;

    if (bytes)
        gc_text_copy(to, size, gc_text_tail(python.PyBytes_AsString(bytes), size));
    python.Py_DecRef(bytes);
    python.Py_DecRef(text);
}

static void read_frame(struct object *frame, struct gc_place *place)
{
    struct object *code = attribute(frame, "f_code"), *line = attribute(frame, "f_lineno");

    read_text(code, "co_name", place->function, sizeof place->function);
    read_text(code, "co_filename", place->path, sizeof place->path);
    place->line = line ? python.PyLong_AsUnsignedLong(line) : 0;
    python.PyErr_Clear();
    python.Py_DecRef(line);
    python.Py_DecRef(code);
}

static void read_frames(struct object *innermost, struct gc_python_stack *stack)
{
    struct object *frame = attribute(innermost, "f_back");

    read_frame(innermost, &stack->frames[stack->count++]);
    while (frame && stack->count < GC_STACK_DEPTH) {
        struct object *caller = attribute(frame, "f_back");

        read_frame(frame, &stack->frames[stack->count++]);
        python.Py_DecRef(frame);
        frame = caller;
    }
    python.Py_DecRef(frame);
}

/* The oldest thread comes last. To ask `threading` would import it here, and make this thread its main one. */
static void read_oldest_thread(struct gc_python_stack *stack)
{
    struct object *threads = call_sys("_current_frames"), *id = NULL, *frame = NULL;
    ptrdiff_t position = 0;

    while (threads && python.PyDict_Next(threads, &position, &id, &frame))
        continue;
    if (frame) {
        stack->thread = (pthread_t)python.PyLong_AsUnsignedLong(id);
        read_frames(frame, stack);
    }
    python.Py_DecRef(threads);
}

/* Without it, frames would change while they are read. */
static bool has_gil(void)
{
    struct object *answer = call_sys("_is_gil_enabled");
    const bool is_enabled = !answer || python.PyObject_IsTrue(answer) == 1;

    python.Py_DecRef(answer);
    return is_enabled;
}

static void read_stack(void *data)
{
    struct gc_python_stack *stack = data;
    int state;

    if (!find_functions() || !python.Py_IsInitialized())
        return;
    stack->interpreter = (const char *)python.Py_IsInitialized + 1;
    state = python.PyGILState_Ensure();
    if (has_gil())
        read_oldest_thread(stack);
    python.PyGILState_Release(state);
}

void gc_python_stack_read(struct gc_python_stack *stack, int64_t deadline)
{
    static struct gc_python_stack copy;
    static struct gc_errand errand = {.name = "gpucoll-python", .run = read_stack, .data = &copy, .size = sizeof copy};

    gc_errand_run(&errand, stack, deadline);
}
