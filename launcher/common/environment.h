/*
 * Variables on their way to the ranks. Each travels escaped, under another name, so that it arrives unchanged, is on
 * no command line, and does not act on the launcher, as an LD_PRELOAD would.
 */
#ifndef GC_COMMON_ENVIRONMENT_H
#define GC_COMMON_ENVIRONMENT_H

#include "launcher/common/strings.h"

/* What a rank will find in the variable `name`, or NULL. `given` are those of -x, each NAME=VALUE. */
const char *gc_rank_variable(const struct gc_strings *given, const char *name);

/* Pack our settings and `given`, each NAME=VALUE, into this process's environment. `exports` gets the names to pass. */
void gc_environment_pack(struct gc_strings *exports, const struct gc_strings *given);

/* For a launcher that copies every variable to every host: keep those that describe this host from the others. */
void gc_environment_keep_local(void);

/* For a launcher with no other host: set a variable, if it is unset, that the ranks are not to have. */
void gc_environment_set_for_launcher(const char *name, const char *value);

/* In a rank, after gc_environment_keep_local(): whether that was on another host. */
bool gc_environment_is_remote(void);

/* In a rank: undo all of these. */
void gc_environment_unpack(void);

#endif
