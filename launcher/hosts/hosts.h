/* The hosts of a job, and how many ranks each gets. No name is ever looked up. */
#ifndef GC_HOSTS_HOSTS_H
#define GC_HOSTS_HOSTS_H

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
    int granted_cpus, granted_gpus; /* by the scheduler; 0 if it does not say */
    struct gc_host_facts facts;
    char *user;             /* to log in as, or NULL */
    char *longest;          /* NULL unless it was written both short and long: then the longest form */
    bool shares_short_name; /* another host has the same short name */
    char name[];            /* as first written; an IPv6 address or GC_HOST_LETTERS, no - first, so safe in a command */
};

struct gc_hosts {
    struct gc_host **items; /* each host once, in order of first mention */
    int count;
    int slots;          /* as written */
    bool from_slurm;    /* and so in its order */
    const char *origin; /* the scheduler or file that gave them, or NULL if the user did */
    bool counts_cores;  /* their counts are of cores, so that a host with fewer GPUs has fewer slots */
    int ranks_per_gpu;  /* on a host with no count; 0 is 1 */
    struct gc_host *local;
    bool has_name_clash;           /* two differ in their domains alone, or one does from this machine */
    void *by_name, *by_short_name; /* tsearch() trees; the second has the first of each short name, and not `local` */
    char own_name[HOST_NAME_MAX + 1]; /* if empty, the system is asked */
};

/* What one mention of a host says about it. 0 is "not said". */
struct gc_host_mention {
    int slots, max_slots;
    const char *user;
};

static inline void gc_host_set_slots(struct gc_host *host, int slots)
{
    host->slots = slots;
    host->counted = true;
}

const char *gc_hosts_own_name(struct gc_hosts *hosts);

/* Add this machine, with no count. */
void gc_hosts_add_local(struct gc_hosts *hosts);

/* Add a host, or more slots to one that is there under this name or a shorter or longer one. */
gpucoll_status_t gc_hosts_add(struct gc_hosts *hosts, const char *name, const struct gc_host_mention *mention);

/* The first with the short name of `name`, or NULL. */
struct gc_host *gc_hosts_find(struct gc_hosts *hosts, const char *name);

/* Drop the others. The second adds this machine if it was not among them. */
void gc_hosts_keep_first(struct gc_hosts *hosts, int count);
void gc_hosts_keep_local(struct gc_hosts *hosts);

/* Give each host its `ranks`: `total` in all, or as many as there are slots if that is 0. Drops hosts that get none. */
gpucoll_status_t gc_hosts_fill(struct gc_hosts *hosts, int total);

long gc_hosts_slots(const struct gc_hosts *hosts);
int gc_hosts_ranks(const struct gc_hosts *hosts);
struct gc_host *gc_hosts_host_of(const struct gc_hosts *hosts, int rank);
void gc_hosts_free(struct gc_hosts *hosts);

#endif
