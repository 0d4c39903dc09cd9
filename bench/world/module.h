/* The parts of the command that need another library to build, and that it loads when it needs them. */
#ifndef BENCH_WORLD_MODULE_H
#define BENCH_WORLD_MODULE_H

#include <limits.h>
#include <stdbool.h>

/* Whether there is a bench-NAME.so. */
bool bench_module_find(const char *name, char path[static PATH_MAX]);

#endif
