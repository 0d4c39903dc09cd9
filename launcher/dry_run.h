/* --dry-run: what each rank would get, and the command that would run. */
#ifndef GC_DRY_RUN_H
#define GC_DRY_RUN_H

#include "launcher/node.h"

/* This host is taken to be like `here`, and every other like `elsewhere`. */
void gc_print_dry_run(const struct gc_options *options, const struct gc_node *here, const struct gc_node *elsewhere,
                      const struct gc_words *command);

#endif
