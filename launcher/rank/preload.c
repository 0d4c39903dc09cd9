#include "launcher/rank/preload.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "config.h"
#include "launcher/common/strings.h"

/* The loader would only warn of a missing library, and a rank without it would leave the others waiting. */
static bool find_folder(const char *home, const char *name, char folder[static PATH_MAX])
{
    /* Where the build leaves it, and where it is installed. Both hold after the tree is moved. */
    static const char *const places[] = {"../bindings/mpi/.libs", GC_BINDIR_TO_LIBDIR "/gpucoll"};
    bool found = false;

    for (size_t i = 0; !found && i < sizeof places / sizeof *places; i++) {
        char *place = gc_format("%s/%s", home, places[i]), *file = gc_format("%s/%s", place, name);

        found = access(file, R_OK) == 0 && realpath(place, folder);
        free(file);
        free(place);
    }
    return found;
}

/* What is there stays first, as a sanitizer's library must. */
static void append(const char *variable, const char *item)
{
    const char *before = getenv(variable);
    char *list = before && *before ? gc_format("%s:%s", before, item) : gc_format("%s", item);

    setenv(variable, list, 1);
    free(list);
}

/* The interposer links the MPI that it was built with, which would be loaded before one that the program opens later.
 */
static void preload_mpi(enum gc_mpi_family family)
{
    const char *library = getenv(GC_MPI_LIBRARY_VARIABLE);

    if (library && strchr(library, '/') && !strpbrk(library, " :") &&
        !gc_is_same_file(library, gc_mpi_builds[family].library))
        append("LD_PRELOAD", library);
}

gpucoll_status_t gc_preload_interposer(enum gc_mpi_family family)
{
    char home[PATH_MAX], folder[PATH_MAX], name[32], *file;
    size_t size = sizeof home;
    const int error = uv_exepath(home, &size);

    if (error)
        return gc_fail_errno(-error, "find gpurun's own file in /proc");
    *strrchr(home, '/') = '\0';
    snprintf(name, sizeof name, "libgpucoll_mpi-%s.so", gc_mpi_builds[family].name);
    if (!find_folder(home, name, folder))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "--accelerate-mpi needs %s/" GC_BINDIR_TO_LIBDIR "/gpucoll/%s, which is missing.\n"
                       "Install all of gpucoll on every host.",
                       home, name);
    if (strpbrk(folder, ":;$"))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "the loader cannot preload from %s.\nMove gpucoll to a path with no colon, semicolon or $.",
                       folder);
    /* A space ends a path in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
    if (strchr(folder, ' '))
        append("LD_LIBRARY_PATH", folder);
    file = strchr(folder, ' ') ? gc_format("%s", name) : gc_format("%s/%s", folder, name);
    append("LD_PRELOAD", file);
    free(file);
    preload_mpi(family);
    return GPUCOLL_OK;
}
