#include "runtime/debug/libdw.h"

#include <dlfcn.h>
#include <stddef.h>

struct gc_libdw gc_libdw;

static bool find_functions(void *library)
{
    int missing = 0;

#define X(result, name, parameters) missing += !(*(void **)&gc_libdw.name = dlsym(library, #name));
    GC_LIBDW_FUNCTIONS(X)
#undef X
    return missing == 0;
}

bool gc_libdw_load(void)
{
    static bool has_tried, is_loaded;

    if (!has_tried) {
        void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);

        is_loaded = library && find_functions(library);
        has_tried = true;
    }
    return is_loaded;
}
