/* The command line of the gpurun that stands in front of each rank. */
#ifndef GC_JOB_RANK_COMMAND_H
#define GC_JOB_RANK_COMMAND_H

#include "launcher/job/mpirun.h"
#include "launcher/job/spec.h"

#define GC_RANK_FLAG "--internal-rank"

/* If it is set, a rank checks that its host has this folder. */
#define GC_FOLDER_VARIABLE "GPURUN_FOLDER"

/* Open MPI 4 passes it on to every rank, and then refuses it there. */
#define GC_MPIRUN_FOLDER_VARIABLE "OMPI_MCA_orte_local_tmpdir_base"

/* Where faults return, the other ranks get this long to act on one rank's failure before the job is ended. */
enum { GC_FAULT_GRACE_MS = 10000 };

struct gc_rank_role {
    const char *job;
    enum gc_launcher_kind launcher;
    enum gc_mpi_family family;
    bool is_survey;     /* only report the facts of the host, and run no program */
    const char *groups; /* from gc_groups_list() */
    const char *master; /* the address of rank 0's host */
    int port;           /* the first of the job's on that host, or 0 if it has none */
    bool claims_ports;  /* rank 0 is to, since the supervisor is on another host */
};

/* Add the words that follow gpurun's path. */
void gc_rank_command(struct gc_strings *command, const struct gc_rank_role *role, const struct gc_options *options);

/* Read the `words` that follow GC_RANK_FLAG, in place. Returns the options among them, or NULL with the error set. */
char **gc_rank_command_read(struct gc_rank_role *role, char **words);

#endif
