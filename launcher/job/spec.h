/* What the user asked for. cli/options.c fills it in. */
#ifndef GC_JOB_SPEC_H
#define GC_JOB_SPEC_H

#include "launcher/common/strings.h"
#include "launcher/hosts/hosts.h"
#include "launcher/placement/node.h"

enum { GC_RANK_FOR_EACH_GPU = -1 };

struct gc_program {
    char **words; /* its name and arguments, then NULL */
    int ranks;    /* under --mpmd */
};

struct gc_options {
    int ranks;          /* 0: one for each slot */
    int ranks_per_node; /* 0: the hosts' slots decide; or GC_RANK_FOR_EACH_GPU */
    int nodes;          /* 0: all */
    bool standalone;
    bool oversubscribe;
    struct gc_hosts hosts;
    const char *gpus;
    int gpus_per_rank; /* 0: each rank sees all */
    bool unbound;
    struct gc_strings variables; /* each is NAME=VALUE */
    double timeout;              /* seconds; 0: none */
    bool mps;
    bool accelerate_mpi;
    bool accelerate_nccl;
    bool tag_output;
    const char *launcher;
    struct gc_strings launcher_args;
    bool dry_run;
    bool json;
    const char *topology;
    bool status;
    int status_of; /* a process id; 0: every job */
    bool help;
    bool version;
    bool mpmd;
    struct gc_program *programs; /* at least one, in order of rank */
    int program_count;
    bool is_after_dashes; /* the first of them stood after -- */
};

static inline gpucoll_status_t gc_node_load_for(struct gc_node *node, const struct gc_options *options, bool remote)
{
    return gc_node_load(node, &(struct gc_node_request){
                                  .topology = options->topology,
                                  .gpus = options->gpus,
                                  .gpus_per_rank = options->gpus_per_rank,
                                  .variables = &options->variables,
                                  .mps = options->mps,
                                  .dry_run = options->dry_run,
                                  .remote = remote,
                              });
}

/* What the job needs to know of the host that `node` describes, but for its port. */
static inline struct gc_host_facts gc_host_facts_of(const struct gc_node *node)
{
    return (struct gc_host_facts){.slots = gc_node_slots(node), .gpus = node->visible};
}

#endif
