/* The first half of --check: where the nodes of a job are not alike. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/reduce/cpu/reduce.h"
#include "launcher/info/sections.h"
#include "launcher/info/world.h"
#include "runtime/cuda/loader.h"
#include "runtime/nccl/loader.h"

enum trait { VERSION, CPU, VECTOR, DRIVER, MODULE, GPUS, NCCL, NCCL_PATH, MPI, SHM, BACKENDS, TRAITS };
enum { HOSTS_SHOWN = 6 };

static const char *const trait_names[TRAITS] = {
    [VERSION] = "gpucoll",
    [CPU] = "CPU",
    [VECTOR] = "vector instructions",
    [DRIVER] = "driver",
    [MODULE] = "kernel module",
    [GPUS] = "GPUs",
    [NCCL] = "NCCL",
    [NCCL_PATH] = "NCCL's path",
    [MPI] = "MPI",
    [SHM] = "/dev/shm",
    [BACKENDS] = "back ends",
};

struct profile {
    char host[GC_INFO_TEXT];
    char traits[TRAITS][GC_INFO_TEXT];
};

struct job {
    const struct profile *profiles; /* by rank */
    int ranks;
};

static void append(char text[static GC_INFO_TEXT], const char *more)
{
    const size_t used = strlen(text);

    snprintf(text + used, GC_INFO_TEXT - used, "%s%.200s", used ? ", " : "", more);
}

static void describe_gpus(const struct gc_machine *machine, char text[static GC_INFO_TEXT])
{
    for (int i = 0; i < machine->gpu_count; i++) {
        char models[GC_INFO_TEXT];
        int before = 0;
        int alike = 0;

        for (int j = 0; j < machine->gpu_count; j++) {
            const bool same = strcmp(machine->gpus[i].name, machine->gpus[j].name) == 0;

            alike += same;
            before += same && j < i;
        }
        snprintf(models, sizeof models, "%d x %.100s", alike, machine->gpus[i].name);
        if (!before)
            append(text, models);
    }
}

static void describe(const struct gc_machine *machine, struct profile *profile)
{
    const bool has_nccl = machine->gpu_count && gc_nccl_load() == GPUCOLL_OK;
    char size[16];

    memcpy(profile->host, machine->host, sizeof profile->host);
    append(profile->traits[VERSION], gpucoll_version());
    append(profile->traits[CPU], *machine->cpu_model ? machine->cpu_model : machine->processor);
    append(profile->traits[VECTOR], gc_reduce_isa());
    append(profile->traits[DRIVER], gc_cuda.version_text);
    append(profile->traits[MODULE], machine->kernel_module);
    describe_gpus(machine, profile->traits[GPUS]);
    append(profile->traits[NCCL], has_nccl ? gc_nccl.version_text : "");
    append(profile->traits[NCCL_PATH], has_nccl ? gc_nccl.path : "");
    append(profile->traits[MPI], machine->mpi.version);
    append(profile->traits[SHM], gc_info_size(machine->shm_bytes, size));
    for (int i = 0; i < GC_INFO_BACKENDS; i++)
        if (!*machine->backends[i].error)
            append(profile->traits[BACKENDS], machine->backends[i].name);
}

static bool alike(const struct job *job, enum trait trait, int a, int b)
{
    return strcmp(job->profiles[a].traits[trait], job->profiles[b].traits[trait]) == 0;
}

/* Whether `rank` is the lowest with its value: of the whole job, or of its host. */
static bool is_first(const struct job *job, enum trait trait, int rank, bool of_host)
{
    for (int other = rank - 1; other >= 0; other--)
        if ((!of_host || strcmp(job->profiles[other].host, job->profiles[rank].host) == 0) &&
            alike(job, trait, other, rank))
            return false;
    return true;
}

static void print_value(const struct job *job, enum trait trait, int first)
{
    const char *value = job->profiles[first].traits[trait];
    int hosts = 0;

    printf("    %s on", *value ? value : "none");
    for (int rank = first; rank < job->ranks; rank++)
        if (alike(job, trait, first, rank) && is_first(job, trait, rank, true) && ++hosts <= HOSTS_SHOWN)
            printf("%s %s (rank %d)", hosts > 1 ? "," : "", job->profiles[rank].host, rank);
    if (hosts > HOSTS_SHOWN)
        printf(" and %d more", hosts - HOSTS_SHOWN);
    putchar('\n');
}

static void write_value(struct gc_json *json, const struct job *job, enum trait trait, int first)
{
    gc_json_object(json, NULL);
    gc_info_write_text(json, "what", trait_names[trait]);
    gc_info_write_text(json, "value", job->profiles[first].traits[trait]);
    gc_json_array(json, "hosts");
    for (int rank = first; rank < job->ranks; rank++)
        if (alike(job, trait, first, rank) && is_first(job, trait, rank, true))
            gc_info_write_text(json, NULL, job->profiles[rank].host);
    gc_json_end(json);
    gc_json_array(json, "ranks");
    for (int rank = first; rank < job->ranks; rank++)
        if (alike(job, trait, first, rank))
            gc_json_number(json, NULL, rank);
    gc_json_end(json);
    gc_json_end(json);
}

/* Returns whether the ranks differ in `trait`. */
static bool show_trait(const struct job *job, enum trait trait, struct gc_json *json)
{
    int same = 0;

    while (same < job->ranks && alike(job, trait, 0, same))
        same++;
    if (same == job->ranks)
        return false;
    if (!json)
        printf("  The nodes differ in %s:\n", trait_names[trait]);
    for (int rank = 0; rank < job->ranks; rank++) {
        if (!is_first(job, trait, rank, false))
            continue;
        if (json)
            write_value(json, job, trait, rank);
        else
            print_value(job, trait, rank);
    }
    return true;
}

static int count_hosts(const struct job *job)
{
    int hosts = 0;

    for (int rank = 0; rank < job->ranks; rank++) {
        int other = rank - 1;

        while (other >= 0 && strcmp(job->profiles[other].host, job->profiles[rank].host) != 0)
            other--;
        hosts += other < 0;
    }
    return hosts;
}

static void show(const struct job *job, struct gc_json *json)
{
    const int hosts = count_hosts(job);
    bool differ = false;

    if (json) {
        gc_json_number(json, "ranks", job->ranks);
        gc_json_number(json, "nodes", hosts);
        gc_json_array(json, "differences");
    } else {
        printf("%d rank%s on %d node%s\n", job->ranks, job->ranks == 1 ? "" : "s", hosts, hosts == 1 ? "" : "s");
    }
    for (enum trait trait = 0; trait < TRAITS; trait++)
        differ |= show_trait(job, trait, json);
    if (json)
        gc_json_end(json);
    else if (!differ && hosts > 1)
        puts("  The nodes are alike.");
}

void gc_info_node_diff(const struct gc_machine *machine, struct gc_json *json)
{
    struct profile own = {0};
    struct profile *profiles = NULL;
    const int ranks = gc_world_size();

    describe(machine, &own);
    if (gc_world_rank() == 0)
        profiles = gc_info_allocate((size_t)ranks * sizeof *profiles);
    gc_world_gather(&own, profiles, sizeof own);
    if (profiles)
        show(&(struct job){profiles, ranks}, json);
    free(profiles);
}
