/* Stands in for mpirun where there is no MPI: it starts the ranks on this host, and passes signals on to them. */
#ifndef GC_JOB_SPAWNER_H
#define GC_JOB_SPAWNER_H

#define GC_SPAWNER_FLAG "--internal-spawner"

/* `words` are the number of ranks and their command, as gc_rank_command() ends it. Returns the exit code. */
int gc_spawner_main(char **words);

#endif
