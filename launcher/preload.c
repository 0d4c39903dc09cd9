#include "launcher/preload.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "config.h"
#include "launcher/words.h"

#define LIBRARY "libgpucoll_mpi.so"

/* The loader would only warn of a missing library, and a rank without it would leave the others waiting. */
static bool find_folder(const char *home, char folder[static PATH_MAX])
{
    /* Where the build leaves it, and where it is installed. Both hold after the tree is moved. */
    static const char *const places[] = {"../bindings/mpi/.libs", GC_BINDIR_TO_LIBDIR};
    bool found = false;

    for (size_t i = 0; !found && i < sizeof places / sizeof *places; i++) {
        char *place = gc_format("%s/%s", home, places[i]), *file = gc_format("%s/" LIBRARY, place);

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

gpucoll_status_t gc_preload_interposer(void)
{
    char home[PATH_MAX], folder[PATH_MAX], *file;
    size_t size = sizeof home;
    const int error = uv_exepath(home, &size);

    if (error)
        return gc_fail_errno(-error, "find gpurun's own file in /proc");
    *strrchr(home, '/') = '\0';
    if (!find_folder(home, folder))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "--accelerate-mpi needs %s/" GC_BINDIR_TO_LIBDIR "/" LIBRARY ", which is missing.\n"
                       "Install all of gpucoll on every host.",
                       home);
    if (strpbrk(folder, ":;$"))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "the loader cannot preload from %s.\nMove gpucoll to a path with no colon, semicolon or $.",
                       folder);
    /* A space ends a path in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
    if (strchr(folder, ' '))
        append("LD_LIBRARY_PATH", folder);
    file = strchr(folder, ' ') ? gc_format(LIBRARY) : gc_format("%s/" LIBRARY, folder);
    append("LD_PRELOAD", file);
    free(file);
    return GPUCOLL_OK;
}
