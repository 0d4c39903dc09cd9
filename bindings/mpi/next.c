#include "bindings/mpi/next.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

static const void *library_of(const void *address)
{
    Dl_info info;

    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

gm_function *gm_symbol_resolve(struct gm_symbol *symbol, const char *name, const char *mpi_name)
{
    const void *address = dlsym(RTLD_NEXT, name);
    gm_function *function = NULL;

    if (!mpi_name || library_of(address) != library_of(dlsym(RTLD_NEXT, mpi_name)))
        memcpy((void *)&function, (const void *)&address, sizeof function);
    atomic_store(&symbol->address, function);
    atomic_store(&symbol->is_known, true);
    return function;
}
