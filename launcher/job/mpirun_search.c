#include "launcher/job/mpirun_search.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/process.h"

static void set_family(struct gc_launcher *mpirun, enum gc_mpi_family family)
{
    mpirun->family = family;
    mpirun->kind = family == GC_FAMILY_OPENMPI ? GC_OPEN_MPI : GC_HYDRA;
}

/* The program `name` in the folder of `path`, or NULL. */
static char *find_sibling(const char *path, const char *name)
{
    char *sibling = gc_format("%.*s%s", (int)(basename(path) - path), path, name);
    char *found = gc_find_program(sibling);

    free(sibling);
    return found;
}

/* Intel's mpirun is a script that passes no signal on to the real launcher. */
static void skip_intel_script(struct gc_launcher *mpirun)
{
    char *hydra = strcmp(basename(mpirun->path), "mpirun") == 0 ? find_sibling(mpirun->path, "mpiexec.hydra") : NULL;

    if (hydra) {
        free(mpirun->path);
        mpirun->path = hydra;
    }
}

static enum gc_mpi_family ask_family(struct gc_launcher *mpirun)
{
    static const char open_mpi[] = "(Open MPI) ";
    enum gc_mpi_family family = GC_FAMILY_NONE;
    int status = 0;
    char *version = gc_capture((char *[]){mpirun->path, "--version", NULL}, NULL, "", GC_QUERY_LIMIT_MS, &status);
    const char *number = version ? strstr(version, open_mpi) : NULL;

    if (!version)
        return family;
    mpirun->prrte = number && strtol(number + strlen(open_mpi), NULL, 10) >= 5;
    mpirun->intel = strstr(version, "Intel(R) MPI");
    if (number || strstr(version, "OpenRTE"))
        family = GC_FAMILY_OPENMPI;
    else if (strstr(version, "HYDRA") || mpirun->intel)
        family = GC_FAMILY_MPICH;
    if (mpirun->intel)
        skip_intel_script(mpirun);
    free(version);
    return family;
}

/* The file behind the links often tells, which saves running it. */
void gc_mpirun_identify(struct gc_launcher *mpirun, enum gc_mpi_family presumed)
{
    char *file = realpath(mpirun->path, NULL);
    char *intel_proxy = file ? find_sibling(file, "hydra_bstrap_proxy") : NULL;
    const char *name = file ? basename(file) : "";
    enum gc_mpi_family family;

    if (strcmp(name, "orterun") == 0)
        family = GC_FAMILY_OPENMPI;
    else if (strcmp(name, "mpiexec.hydra") == 0 && !intel_proxy)
        family = GC_FAMILY_MPICH;
    else
        family = ask_family(mpirun);
    set_family(mpirun, family ? family : presumed);
    free(intel_proxy);
    free(file);
}

/* Take the first launcher of `family` in `folders`, which are written as in PATH. GC_FAMILY_OTHER takes either. */
static bool search(struct gc_launcher *mpirun, const char *folders, enum gc_mpi_family family)
{
    /* Debian keeps both families in one folder, where the plain names belong to one of them. */
    static const char *const names[] = {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.hydra"};
    char *list = gc_format("%s", folders ? folders : ""), *rest = list;

    for (const char *folder; !mpirun->path && (folder = strsep(&rest, ":"));)
        for (size_t i = 0; !mpirun->path && i < sizeof names / sizeof *names; i++) {
            struct gc_launcher found = {.path = gc_find_program_in(names[i], folder)};

            if (found.path)
                gc_mpirun_identify(&found, GC_FAMILY_NONE);
            if (found.family && (found.family == family || family == GC_FAMILY_OTHER))
                *mpirun = found;
            else
                free(found.path);
        }
    free(list);
    return mpirun->path != NULL;
}

/* A cross build has only a name, which is left to the search of PATH. */
static bool take_configured(struct gc_launcher *mpirun, enum gc_mpi_family family)
{
    const char *path = gc_mpi_builds[family].launcher;
    struct gc_launcher found = {.path = strchr(path, '/') ? gc_find_program(path) : NULL};

    if (found.path)
        gc_mpirun_identify(&found, family);
    *mpirun = found;
    return found.path != NULL;
}

bool gc_mpirun_for_library(struct gc_launcher *mpirun, const char *library, enum gc_mpi_family family)
{
    struct gc_strings folders = {0};

    if (gc_is_same_file(library, gc_mpi_builds[family].library) && take_configured(mpirun, family))
        return true;
    gc_mpi_add_bin_folders(&folders, library);
    for (int i = 0; i < folders.count && !mpirun->path; i++)
        search(mpirun, folders.items[i], family);
    gc_strings_free(&folders);
    return mpirun->path || search(mpirun, getenv("PATH"), family) || take_configured(mpirun, family);
}

char *gc_mpirun_library(const struct gc_launcher *mpirun)
{
    const struct gc_mpi_build *build = &gc_mpi_builds[mpirun->family];

    if (gc_is_same_file(mpirun->path, build->launcher))
        return gc_format("%s", build->library);
    return gc_library_beside(mpirun->path, mpirun->family == GC_FAMILY_OPENMPI ? "libmpi.so.40" : "libmpi{,ch}.so.12");
}

/*
 * A module or an environment is the user's choice of MPI. The system's own mpirun is in PATH whatever they chose, and
 * the default MPI may have been given another launcher than its own.
 */
static bool is_chosen_by_path(const struct gc_launcher *mpirun)
{
    const bool is_the_systems = gc_starts_with(mpirun->path, "/usr/bin/") || gc_starts_with(mpirun->path, "/bin/");
    char *library = gc_mpirun_library(mpirun);
    const bool is_default = library && gc_is_same_file(library, gc_mpi_builds[mpirun->family].library);

    free(library);
    return gc_mpi_has_plugin(mpirun->family) &&
           !(mpirun->family == gc_mpi_default_family() && (is_the_systems || is_default));
}

bool gc_mpirun_for_any_program(struct gc_launcher *mpirun)
{
    const enum gc_mpi_family preferred = gc_mpi_default_family();
    const enum gc_mpi_family other = preferred == GC_FAMILY_OPENMPI ? GC_FAMILY_MPICH : GC_FAMILY_OPENMPI;

    if (preferred == GC_FAMILY_NONE)
        return false;
    if (search(mpirun, getenv("PATH"), GC_FAMILY_OTHER) && is_chosen_by_path(mpirun))
        return true;
    free(mpirun->path);
    mpirun->path = NULL;
    return take_configured(mpirun, preferred) || search(mpirun, getenv("PATH"), preferred) ||
           (gc_mpi_has_plugin(other) && take_configured(mpirun, other));
}
