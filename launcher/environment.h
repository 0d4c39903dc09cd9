/*
 * Variables on their way to the ranks. Each travels armoured, under another name, so that it arrives unchanged, is on
 * no command line, and does not act on the launcher, as an LD_PRELOAD would.
 */
#ifndef GC_ENVIRONMENT_H
#define GC_ENVIRONMENT_H

#include "launcher/words.h"

/* Pack our settings and `given`, each NAME=VALUE, into this process's environment. `exports` gets the names to pass. */
void gc_environment_pack(struct gc_words *exports, const struct gc_words *given);

/* For a launcher that copies every variable to every host: keep those that describe this host from the others. */
void gc_environment_keep_home(void);

/* For a launcher with no other host: set a variable, if it is unset, that the ranks are not to have. */
void gc_environment_lend(const char *name, const char *value);

/* In a rank: undo all of these. */
void gc_environment_unpack(void);

#endif
