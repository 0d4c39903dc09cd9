/* The launchers that start ranks for us: how to call each, and what it tells a rank. */
#ifndef GC_JOB_MPIRUN_H
#define GC_JOB_MPIRUN_H

#include <stdio.h>

#include "launcher/common/strings.h"
#include "launcher/hosts/slurm.h"
#include "launcher/job/mpi_install.h"

enum gc_launcher_kind { GC_OPEN_MPI, GC_HYDRA, GC_SRUN, GC_SPAWNER };

/* SIGUSR2 would kill Hydra, so it travels as one of the few signals that Hydra passes on. */
#define GC_HYDRA_SIGUSR2 SIGQUIT

#define GC_INTEL_PMI_VARIABLE "I_MPI_PMI_LIBRARY"

struct gc_launcher {
    enum gc_launcher_kind kind;
    char *path;
    bool prrte;        /* Open MPI 5 or later */
    bool intel;        /* Intel's Hydra */
    const char *pmi;   /* for srun's --mpi; NULL leaves that to the site */
    char *pmi_library; /* for Intel MPI under srun, unless the user has named one */
    struct gc_slurm_gpus slurm_gpus;
    bool is_mpmd;              /* it is to start several programs, which MPI_APPNUM tells apart */
    enum gc_mpi_family family; /* of the job's MPI */
    char *library;             /* of that MPI, or NULL if it is not known */
};

struct gc_identity {
    int rank, size;
    int local_rank, local_size;
};

/* Fail if it has no way to take the user or the address of some host. */
gpucoll_status_t gc_launcher_check_hosts(const struct gc_launcher *launcher, const struct gc_hosts *hosts);

/* Whether `hosts` cannot go on a command line. Then the command needs a file from gc_launcher_write_hosts(). */
bool gc_launcher_needs_hostfile(const struct gc_launcher *launcher, const struct gc_hosts *hosts);
void gc_launcher_write_hosts(const struct gc_launcher *launcher, const struct gc_hosts *hosts, FILE *file);

/* Add the launcher and its options for the whole job to `command`. */
void gc_launcher_command(struct gc_strings *command, const struct gc_launcher *launcher, const struct gc_hosts *hosts,
                         const char *hostfile);

/* Add its options for one program. `exports` names the variables that must reach every host. */
void gc_launcher_add_program_options(struct gc_strings *command, const struct gc_launcher *launcher, int ranks,
                                     const struct gc_strings *exports);

/* In a process that such a launcher started. */
gpucoll_status_t gc_launcher_identify(struct gc_identity *identity, enum gc_launcher_kind kind);

#endif
