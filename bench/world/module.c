#include "bench/world/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"

bool bench_module_find(const char *name, char path[static PATH_MAX])
{
    /* Where it is installed, and where the build leaves it. Both hold after the tree is moved. */
    static const char *const places[] = {GC_BINDIR_TO_LIBDIR "/gpucoll", "."};
    char home[PATH_MAX];

    if (!realpath("/proc/self/exe", home))
        return false;
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (snprintf(path, PATH_MAX, "%s/%s/bench-%s.so", home, places[i], name) < PATH_MAX && access(path, F_OK) == 0)
            return true;
    return false;
}
