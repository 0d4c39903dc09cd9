/* What a job step needs besides its layout: the way in which MPI finds its peers, and all of each node's GPUs. */
#ifndef GC_JOB_SRUN_H
#define GC_JOB_SRUN_H

#include "launcher/job/mpirun.h"

/* Fill in the PMI of `srun` for the MPI that `mpirun` describes. False if this Slurm cannot start that MPI. */
bool gc_srun_choose_pmi(struct gc_launcher *srun, const struct gc_launcher *mpirun, bool links_pmix);

/* Add, as NAME=VALUE, those of the allocation's variables that gc_srun_set_variables() may change. */
void gc_srun_save_variables(struct gc_strings *variables);

/* For the srun of a step on `hosts`, be it ours or one that an mpirun starts. */
void gc_srun_set_variables(const struct gc_slurm_gpus *gpus, const struct gc_hosts *hosts);

/* Add the options that give the step its GPUs, and let it run beside other steps. */
void gc_srun_add_resources(struct gc_strings *command, const struct gc_slurm_gpus *gpus, const struct gc_hosts *hosts);

#endif
