#include "launcher/job/select.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/environment.h"
#include "launcher/common/process.h"
#include "launcher/hosts/slurm.h"
#include "launcher/job/mpirun_search.h"
#include "launcher/job/program_mpi.h"
#include "launcher/job/srun.h"

/* Put srun in the place of `launcher`, for the same MPI. One that the user has named need not be able to start that. */
static void try_srun(struct gc_launcher *launcher, const char *name, bool is_named, const struct gc_program_mpi *mpi)
{
    struct gc_launcher srun = {GC_SRUN, gc_find_program(name), .family = launcher->family,
                               .library = launcher->library};

    if (srun.path && (gc_srun_choose_pmi(&srun, launcher, mpi->uses_pmix) || is_named)) {
        free(launcher->path);
        *launcher = srun;
    } else {
        free(srun.pmi_library);
        free(srun.path);
    }
}

static void warn_of_no_mpirun(const char *library)
{
    fprintf(stderr,
            "gpurun: found no mpirun for %s, so ranks that call it will not see each other.\n"
            "gpurun: Name one with --launcher, or give --launcher none if the job needs no MPI.\n",
            library);
}

/* Fill in the MPI, and its mpirun if it has one here. A site that starts all jobs with srun may have none. */
static void choose_mpi(struct gc_launcher *launcher, const struct gc_program_mpi *mpi)
{
    const enum gc_mpi_family preferred = gc_mpi_default_family();
    const char *default_library = gc_mpi_builds[preferred].library;
    const bool has_default = access(default_library, R_OK) == 0;

    if (mpi->library &&
        (gc_mpirun_for_library(launcher, mpi->library, mpi->family) || mpi->is_linked || gc_slurm_in_allocation())) {
        launcher->family = mpi->family;
        launcher->library = mpi->is_missing ? NULL : gc_format("%s", mpi->library);
        return;
    }
    if (gc_mpirun_for_any_program(launcher))
        launcher->library = gc_mpirun_library(launcher);
    else if (has_default && gc_slurm_in_allocation())
        launcher->family = preferred;
    if (mpi->library || (has_default && !launcher->family))
        warn_of_no_mpirun(mpi->library ? mpi->library : default_library);
}

static gpucoll_status_t take_named(struct gc_launcher *launcher, const char *name, const struct gc_program_mpi *mpi)
{
    const enum gc_mpi_family presumed = mpi->family ? mpi->family : gc_mpi_default_family();
    char *path = gc_find_program(name);

    if (!path)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "--launcher: there is no program \"%s\".", name);
    if (strcmp(basename(path), "srun") == 0) {
        choose_mpi(launcher, mpi);
        try_srun(launcher, path, true, mpi);
        free(path);
        return GPUCOLL_OK;
    }
    launcher->path = path;
    gc_mpirun_identify(launcher, presumed ? presumed : GC_FAMILY_OTHER);
    launcher->library =
        mpi->is_linked && !mpi->is_missing ? gc_format("%s", mpi->library) : gc_mpirun_library(launcher);
    return GPUCOLL_OK;
}

static gpucoll_status_t choose(struct gc_launcher *launcher, const char *named, const struct gc_program_mpi *mpi,
                               bool wants_mpi)
{
    if (named)
        return strcmp(named, "none") == 0 ? GPUCOLL_OK : take_named(launcher, named, mpi);
    if (wants_mpi || mpi->is_linked)
        choose_mpi(launcher, mpi);
    if (gc_slurm_in_allocation())
        try_srun(launcher, "srun", false, mpi);
    return GPUCOLL_OK;
}

static gpucoll_status_t check_program(const struct gc_launcher *launcher, const struct gc_options *options,
                                      const struct gc_program_mpi *mpi, bool is_local)
{
    const char *title = gc_mpi_builds[mpi->family].title;

    if (!mpi->is_linked)
        return GPUCOLL_OK;
    /* Other hosts may have the library, and Open MPI's mpirun puts its own on the ranks' path. */
    if (mpi->is_missing && (!launcher->path || (is_local && launcher->kind == GC_HYDRA)))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s needs %s, the library of %s, and the loader does not find it.\n"
                       "Install that MPI, load its module, or put its folder in LD_LIBRARY_PATH.",
                       mpi->program, mpi->library, title);
    if (!launcher->path)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s uses %s (%s), and %s.\nInstall its mpirun or load its module, or name it with --launcher.",
                       mpi->program, title, mpi->library,
                       options->launcher ? "cannot run with --launcher none"
                                         : "its mpirun is neither beside that library nor in PATH");
    if (mpi->uses_gpucoll && !gc_mpi_has_plugin(mpi->family) && !options->launcher)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s uses %s (%s), and this gpucoll has no plug-in for it.\n"
                       "Build gpucoll with its mpicc in MPICC. It must derive from Open MPI or MPICH.",
                       mpi->program, title, mpi->library);
    return GPUCOLL_OK;
}

static gpucoll_status_t check_options(const struct gc_launcher *launcher, const struct gc_options *options)
{
    if (options->accelerate_mpi && !launcher->family)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "--accelerate-mpi: the job has no MPI.\n"
                       "Name its mpirun with --launcher, and check that gpucoll-info lists a plug-in for it.");
    if (options->accelerate_mpi && !gc_mpi_has_plugin(launcher->family))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "--accelerate-mpi: this gpucoll has no interposer for the program's MPI.\n"
                       "Build gpucoll with the mpicc of that MPI in MPICC.");
    if (launcher->path)
        return GPUCOLL_OK;
    if (options->launcher_args.count > 0)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "--launcher-arg: with no MPI, there is no launcher to take it.\nLeave it out.");
    return GPUCOLL_OK;
}

/* The setting counts for libgpucoll only where the program links no MPI. */
static void apply_setting(struct gc_program_mpi *mpi, const char *library)
{
    char *file = realpath(library, NULL); /* libmpi.so does not tell its family */
    const enum gc_mpi_family family = gc_mpi_family_of(file ? file : library);

    free(mpi->library);
    *mpi = (struct gc_program_mpi){family ? family : GC_FAMILY_OTHER, .library = gc_format("%s", library)};
    free(file);
}

/* That of the first program that has one. */
static gpucoll_status_t find_mpi(const struct gc_options *options, struct gc_program_mpi *mpi)
{
    gpucoll_status_t status = GPUCOLL_OK;

    /* Once there is one, the others matter only if they could be linked with another. */
    for (int i = 0; i < options->program_count && !status && (!mpi->library || mpi->is_linked); i++) {
        const struct gc_program_mpi next = gc_program_mpi_find(options->programs[i].words, &options->variables);

        if (mpi->is_linked && next.is_linked && next.family != mpi->family)
            status =
                gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s uses %s, and %s uses %s.\nBuild the programs with one MPI.",
                        mpi->program, gc_mpi_builds[mpi->family].title, next.program, gc_mpi_builds[next.family].title);
        if (mpi->library)
            free(next.library);
        else
            *mpi = next;
    }
    return status;
}

gpucoll_status_t gc_launcher_select(struct gc_launcher *launcher, const struct gc_options *options, bool is_local)
{
    const char *setting = gc_rank_variable(&options->variables, GC_MPI_LIBRARY_VARIABLE);
    const bool wants_mpi = !setting || strcmp(setting, "none") != 0;
    struct gc_program_mpi mpi = {0};
    gpucoll_status_t status = find_mpi(options, &mpi);

    if (setting && *setting && wants_mpi && !mpi.is_linked)
        apply_setting(&mpi, setting);
    *launcher = (struct gc_launcher){0};
    if (status == GPUCOLL_OK)
        status = choose(launcher, options->launcher, &mpi, wants_mpi);
    if (status == GPUCOLL_OK)
        status = check_program(launcher, options, &mpi, is_local);
    if (status == GPUCOLL_OK)
        status = check_options(launcher, options);
    if (!launcher->path)
        launcher->kind = GC_SPAWNER;
    free(mpi.library);
    return status;
}

void gc_launcher_free(struct gc_launcher *launcher)
{
    free(launcher->pmi_library);
    free(launcher->library);
    free(launcher->path);
}
