#include "launcher/job/mpi_install.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config.h"

const struct gc_mpi_build gc_mpi_builds[] = {
    [GC_FAMILY_NONE] = {"none", "no MPI", "", ""},
    [GC_FAMILY_OPENMPI] = {"openmpi", "Open MPI", GC_OPENMPI_LAUNCHER, GC_OPENMPI_LIBRARY},
    [GC_FAMILY_MPICH] = {"mpich", "MPICH", GC_MPICH_LAUNCHER, GC_MPICH_LIBRARY},
    [GC_FAMILY_OTHER] = {"other", "an unknown MPI", "", ""},
};

enum gc_mpi_family gc_mpi_default_family(void)
{
    for (enum gc_mpi_family family = GC_FAMILY_OPENMPI; family <= GC_FAMILY_MPICH; family++)
        if (strcmp(gc_mpi_builds[family].name, GC_MPI_FAMILY) == 0)
            return family;
    return GC_FAMILY_NONE;
}

bool gc_mpi_has_plugin(enum gc_mpi_family family)
{
    return *gc_mpi_builds[family].library != '\0';
}

enum gc_mpi_family gc_mpi_family_of(const char *library)
{
    static const struct {
        const char *pattern;
        enum gc_mpi_family family;
    } known[] = {
        {"libmpi.so.40?(.*)", GC_FAMILY_OPENMPI},
        {"libmpi?(ch|_cray|_gnu*|_intel|_nvidia|_aocc|_amd).so.12?(.*)", GC_FAMILY_MPICH},
        {"libmpi?(ch|_abi|_ibm).so*", GC_FAMILY_OTHER},
    };
    const char *name = basename(library);

    for (enum gc_mpi_family family = GC_FAMILY_OPENMPI; family <= GC_FAMILY_MPICH; family++)
        if (*name && strcmp(name, basename(gc_mpi_builds[family].library)) == 0)
            return family;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (fnmatch(known[i].pattern, name, FNM_EXTMATCH) == 0)
            return known[i].family;
    return GC_FAMILY_NONE;
}

/* The library may lie deeper than PREFIX/lib, as in /usr/lib/x86_64-linux-gnu or in Intel's lib/release. */
void gc_mpi_add_bin_folders(struct gc_strings *folders, const char *library)
{
    char *path = strchr(library, '/') ? realpath(library, NULL) : NULL;

    for (char *slash; path && (slash = strrchr(path, '/')); *slash = '\0')
        if (strcmp(slash, "/lib") == 0 || strcmp(slash, "/lib64") == 0)
            gc_strings_add(folders, "%.*s/bin", (int)(slash - path), path);
    free(path);
}

static char *first_match(const char *pattern)
{
    glob_t found = {0};
    char *path = glob(pattern, GLOB_BRACE, NULL, &found) == 0 ? realpath(found.gl_pathv[0], NULL) : NULL;

    globfree(&found);
    return path;
}

char *gc_library_beside(const char *program, const char *names)
{
    char *path = realpath(program, NULL), *pattern, *library;

    if (!path)
        return NULL;
    *strrchr(path, '/') = '\0';
    pattern = gc_format("%s/../{lib,lib64,lib/release,lib/*-linux-gnu}/%s", path, names);
    library = first_match(pattern);
    free(pattern);
    free(path);
    return library;
}

bool gc_is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
