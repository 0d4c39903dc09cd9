/* The options of mpirun, srun and torchrun: which of ours each one is, or what to write instead. */
#ifndef GC_CLI_HABITS_H
#define GC_CLI_HABITS_H

#include <stdbool.h>

#include "runtime/base/error.h"

/* Whether `word` spells `name`. As with mpirun one dash will do for two, and as with torchrun _ is -. */
bool gc_option_spells(const char *word, const char *name);

/* Our name for the option `word`, which is `word` itself unless it is another launcher's. */
const char *gc_habits_translate(const char *word);

/* Fail for an option that we do not have, with the best advice that we know. */
gpucoll_status_t gc_habits_refuse(const char *word);

/* Warn if a program's `words` look like a list of programs. */
void gc_habits_warn_of_programs(char *const *words);

#endif
