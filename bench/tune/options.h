/* The command line of gpucoll-tune. */
#ifndef BENCH_TUNE_OPTIONS_H
#define BENCH_TUNE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct tune_options {
    const char *path;
    size_t max_bytes;
    double seconds;
    bool help, version;
};

extern const char tune_help[];

/* Returns NULL, or what is wrong and what would be right. */
const char *tune_options_parse(struct tune_options *options, int argc, char **argv);

#endif
