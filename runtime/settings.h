/* The GPUCOLL_ settings. One table in settings.c gives the parser, the help and the manual's list. */
#ifndef GC_SETTINGS_H
#define GC_SETTINGS_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/error.h"

enum { GC_DEVICE_AUTO = -2, GC_BACKENDS_MAX = 64, GC_NAME_MAX = 64 };

enum gc_on_fault { GC_ON_FAULT_ABORT, GC_ON_FAULT_RETURN };

struct gc_settings {
    char backends[GC_BACKENDS_MAX]; /* known names, once each, in lower case, with commas and no spaces */
    int device;                     /* a CUDA ordinal, GPUCOLL_DEVICE_NONE or GC_DEVICE_AUTO */
    char nccl_library[PATH_MAX];    /* empty: search */
    bool reproducible;
    double warn_after; /* seconds; 0: never */
    double timeout;    /* seconds; 0: none */
    enum gc_on_fault on_fault;
    enum gc_log_level log;
    char name[GC_NAME_MAX]; /* from the config alone; empty if it has none */
};

/*
 * Fill `settings` from the defaults, then the environment, then `config` (which may be NULL), and set the log level.
 * A bad value or config is GPUCOLL_ERR_ARGUMENT, and leaves the default in its place.
 */
gpucoll_status_t gc_settings_load(struct gc_settings *settings, const gpucoll_config_t *config);

/* Warn, once in a process, of each GPUCOLL_ variable that is no setting, with the nearest one that is. */
void gc_settings_warn_unknown(void);

#endif
