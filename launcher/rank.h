/*
 * What the launcher starts for each rank is gpurun again. It places the rank on its host, runs the program as its
 * child, and sends word if that fails: launchers differ in what they report, and in whether they end the job.
 */
#ifndef GC_RANK_H
#define GC_RANK_H

#include "launcher/options.h"
#include "launcher/starter.h"

#define GC_RANK_FLAG "--internal-rank"

/* If it is set, a rank checks that its host has this folder. */
#define GC_FOLDER_VARIABLE "GPURUN_FOLDER"

/* Where faults return, the other ranks get this long to act on one rank's failure before the job is ended. */
enum { GC_SURVIVAL_MS = 10000 };

/* Add the words that follow gpurun's path. With `count_slots`, each rank only reports its host's slots. */
void gc_rank_command(struct gc_words *command, const struct gc_options *options, enum gc_starter_kind kind,
                     const char *job, bool count_slots);

/* `words` follow GC_RANK_FLAG. Returns the exit code. */
int gc_rank_main(char **words);

#endif
