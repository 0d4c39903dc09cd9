#include "launcher/rank/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "config.h"
#include "launcher/common/strings.h"

struct library {
    const char *option;       /* that asks for it */
    const char *build_folder; /* where the build leaves it, from gpurun's folder */
    const char *name;
};

/* The loader would only warn of a missing library, and a rank without it would leave the others waiting. */
static gpucoll_status_t find_folder(const struct library *library, char folder[static PATH_MAX])
{
    /* Both hold after the tree is moved. */
    const char *const places[] = {library->build_folder, GC_BINDIR_TO_LIBDIR "/gpucoll"};
    char home[PATH_MAX];
    size_t size = sizeof home;
    const int error = uv_exepath(home, &size);
    bool found = false;

    if (error)
        return gc_fail_errno(-error, "find gpurun's own file in /proc");
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; !found && i < sizeof places / sizeof *places; i++) {
        char *place = gc_format("%s/%s", home, places[i]), *file = gc_format("%s/%s", place, library->name);

        found = access(file, R_OK) == 0 && realpath(place, folder);
        free(file);
        free(place);
    }
    if (found)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "%s needs %s/" GC_BINDIR_TO_LIBDIR "/gpucoll/%s, which is missing.\n"
                   "Install all of gpucoll on every host.",
                   library->option, home, library->name);
}

/* Put `item` before the first entry of a list that contains `rival`, or else last. A NULL `rival` is in no entry. */
static void insert(const char *variable, const char *item, const char *rival)
{
    const char *before = getenv(variable);
    const char *next = before && *before && rival ? strstr(before, rival) : NULL;
    char *list;

    while (next && next > before && !strchr(": ", next[-1]))
        next--;
    if (next)
        list = gc_format("%.*s%s:%s", (int)(next - before), before, item, next);
    else
        list = before && *before ? gc_format("%s:%s", before, item) : gc_format("%s", item);
    setenv(variable, list, 1);
    free(list);
}

/* What the user preloads stays first, as a sanitizer's library must, but for an entry that contains `rival`. */
static gpucoll_status_t preload(const struct library *library, const char *rival)
{
    char folder[PATH_MAX], *file;
    const gpucoll_status_t status = find_folder(library, folder);

    if (status != GPUCOLL_OK)
        return status;
    if (strpbrk(folder, " :$")) {
        /* LD_PRELOAD cannot hold these. This process outlives the program, and lends the folder another name. */
        const int fd = open(folder, O_PATH | O_CLOEXEC);

        if (fd < 0)
            return gc_fail_errno(errno, "open gpucoll's folder");
        snprintf(folder, sizeof folder, "/proc/%d/fd/%d", (int)getpid(), fd);
    }
    file = gc_format("%s/%s", folder, library->name);
    insert("LD_PRELOAD", file, rival);
    free(file);
    return GPUCOLL_OK;
}

/* The interposer links the MPI that it was built with, which would be loaded before one that the program opens later.
 */
static void preload_mpi(enum gc_mpi_family family)
{
    const char *library = getenv(GC_MPI_LIBRARY_VARIABLE);

    if (library && strchr(library, '/') && !strpbrk(library, " :") &&
        !gc_is_same_file(library, gc_mpi_builds[family].library))
        insert("LD_PRELOAD", library, NULL);
}

gpucoll_status_t gc_preload_interposer(enum gc_mpi_family family)
{
    char name[32];
    gpucoll_status_t status;

    snprintf(name, sizeof name, "libgpucoll_mpi-%s.so", gc_mpi_builds[family].name);
    status = preload(&(struct library){"--accelerate-mpi", "../bindings/mpi/.libs", name}, NULL);
    if (status == GPUCOLL_OK)
        preload_mpi(family);
    return status;
}

gpucoll_status_t gc_preload_nccl(void)
{
    return preload(&(struct library){"--accelerate-nccl", "../bindings/nccl/.libs", "libnccl.so.2"}, "libnccl.so");
}
