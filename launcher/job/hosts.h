/* The hosts of a job, and how many ranks each gets. No name is ever looked up. */
#ifndef GC_JOB_HOSTS_H
#define GC_JOB_HOSTS_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

enum { GC_HOSTS_MAX = 100000, GC_RANKS_MAX = 1000000 };

#define GC_HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* What only the host itself can tell. All are 0 until it has. */
struct gc_host_facts {
    int slots; /* one for each GPU, or else core */
    int gpus;  /* how many each of its ranks sees */
    int port;  /* the first of some that were free */
};

struct gc_host {
    bool local;   /* the machine that gpurun is on */
    bool counted; /* it was given a count, or named twice; otherwise `slots` is for its GPUs to decide */
    int slots;
    int max_slots; /* 0: no limit */
    int ranks;
    struct gc_host_facts facts;
    char *longest;          /* NULL unless it was written both short and long: then the longest form */
    bool shares_short_name; /* another host has the same short name */
    char name[];            /* as first written; only letters, digits and ._- with no - first, so safe in any command */
};

struct gc_hosts {
    struct gc_host **items; /* each host once, in order of first mention */
    int count;
    int slots;       /* as written */
    bool from_slurm; /* and so in its order */
    struct gc_host *local;
    bool has_name_clash;           /* two differ in their domains alone, or one does from this machine */
    void *by_name, *by_short_name; /* tsearch() trees; the second has the first of each short name, and not `local` */
    char own_name[HOST_NAME_MAX + 1]; /* if empty, the system is asked */
};

const char *gc_hosts_own_name(struct gc_hosts *hosts);

/* Add this machine, with no count. */
void gc_hosts_add_local(struct gc_hosts *hosts);

/* Add hosts written as "a,b:4,node[01-04]". An error starts with `source`. */
gpucoll_status_t gc_hosts_add_list(struct gc_hosts *hosts, const char *list, const char *source);

gpucoll_status_t gc_hosts_add_file(struct gc_hosts *hosts, const char *path);

/* Give each host its `ranks`: `total` in all, or as many as there are slots if that is 0. Drops hosts that get none. */
gpucoll_status_t gc_hosts_fill(struct gc_hosts *hosts, int total);

int gc_hosts_ranks(const struct gc_hosts *hosts);
const char *gc_hosts_name_of(const struct gc_hosts *hosts, int rank);
void gc_hosts_free(struct gc_hosts *hosts);

#endif
