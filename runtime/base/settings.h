/* The GPUCOLL_ settings. One table in settings.c gives the parser, the help and the manual's list. */
#ifndef GC_BASE_SETTINGS_H
#define GC_BASE_SETTINGS_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

enum { GC_DEVICE_AUTO = -2, GC_BACKENDS_MAX = 64, GC_NAME_MAX = 64 };

#define GC_NO_LIBRARY "none"

enum gc_on_fault { GC_ON_FAULT_ABORT, GC_ON_FAULT_RETURN };

/* The rows of the table. */
enum gc_setting_id {
    GC_SETTING_BACKENDS,
    GC_SETTING_DEVICE,
    GC_SETTING_MPI_LIBRARY,
    GC_SETTING_NCCL_LIBRARY,
    GC_SETTING_NCCL_P2P_RANKS,
    GC_SETTING_TUNING,
    GC_SETTING_REPRODUCIBLE,
    GC_SETTING_SYMMETRIC,
    GC_SETTING_WARN_AFTER,
    GC_SETTING_TIMEOUT,
    GC_SETTING_ON_FAULT,
    GC_SETTING_PROFILE,
    GC_SETTING_LOG,
    GC_SETTING_COUNT
};

enum gc_origin { GC_FROM_DEFAULT, GC_FROM_ENVIRONMENT, GC_FROM_CONFIG };

struct gc_settings {
    char backends[GC_BACKENDS_MAX]; /* known names, once each, in lower case, with commas and no spaces */
    int device;                     /* a CUDA ordinal, GPUCOLL_DEVICE_NONE or GC_DEVICE_AUTO */
    char mpi_library[PATH_MAX];     /* empty: search; or GC_NO_LIBRARY */
    char nccl_library[PATH_MAX];    /* empty: search */
    int nccl_p2p_ranks;
    char tuning[PATH_MAX]; /* empty: none */
    bool reproducible;
    bool symmetric;
    bool mpi_arithmetic; /* from gpucoll_comm_use_mpi_arithmetic() alone */
    bool nccl_rules;     /* from gpucoll_comm_join() alone */
    double warn_after;   /* seconds; 0: never */
    double timeout;      /* seconds; 0: none */
    enum gc_on_fault on_fault;
    char profile[PATH_MAX]; /* empty: none */
    enum gc_log_level log;
    char name[GC_NAME_MAX]; /* from the config alone; empty if it has none */
    enum gc_origin origin[GC_SETTING_COUNT];
};

struct gc_setting {
    const char *name;    /* "GPUCOLL_LOG" */
    const char *preset;  /* the default, as a user would write it */
    const char *accepts; /* the good values, in words that follow "Use " */
    const char *help;
    bool shared; /* all ranks of a communicator must have the same value */
    const struct gc_setting_type *type;
    size_t offset; /* of its field in struct gc_settings */
};

extern const struct gc_setting gc_setting_table[GC_SETTING_COUNT];

/*
 * Fill `settings` from the defaults, then the environment, then `config` (which may be NULL), and set the log level.
 * A bad value or config is GPUCOLL_ERR_ARGUMENT, and leaves the default in its place.
 */
gpucoll_status_t gc_settings_load(struct gc_settings *settings, const gpucoll_config_t *config);

/* Set one setting from `text`, as its variable would. A bad value is GPUCOLL_ERR_ARGUMENT, and changes nothing. */
gpucoll_status_t gc_settings_parse(struct gc_settings *settings, enum gc_setting_id id, const char *text);

/* Write one setting's value as a user would, the same text for the same value, and return `text`. */
const char *gc_settings_format(const struct gc_settings *settings, enum gc_setting_id id, char *text, size_t size);

/* The first shared setting on which `a` and `b` differ, or GC_SETTING_COUNT. */
enum gc_setting_id gc_settings_difference(const struct gc_settings *a, const struct gc_settings *b);

/* The last line of a warning about a long wait. */
static inline const char *gc_settings_stall_advice(const struct gc_settings *settings)
{
    return settings->timeout > 0 ? "The job goes on until the wait reaches GPUCOLL_TIMEOUT."
                                 : "The job goes on. Set GPUCOLL_TIMEOUT to end a wait like this.";
}

/* For a "NAME=value" or "NAME" that starts GPUCOLL_ and is no setting, the nearest setting's name. Else NULL. */
const char *gc_settings_misspelt(const char *variable);

/* Warn, once in a process, of each GPUCOLL_ variable that is no setting, with the nearest one that is. */
void gc_settings_warn_unknown(void);

#endif
