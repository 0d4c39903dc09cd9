#include "runtime/base/host_info.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char host_name[HOST_NAME_MAX + 1];
static uint64_t machine_id;
static pthread_once_t identified = PTHREAD_ONCE_INIT;

int gc_environment_count(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;
    const long value = text ? strtol(text, &end, 10) : -1;

    return value >= 0 && value <= INT_MAX && end != text && !*end ? (int)value : -1;
}

/* The value of the first of `names` that holds a count. */
static int first_number(const char *const *names, const char **found)
{
    for (; *names; names++) {
        const int value = gc_environment_count(*names);

        if (value >= 0) {
            *found = *names;
            return value;
        }
    }
    return -1;
}

struct gc_launch gc_launch(void)
{
    /* Slurm's come after MPI's, as a batch script has them too. The plain names may be left over from anywhere. */
    static const char *const size[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL};
    static const char *const local_rank[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID",
                                             "LOCAL_RANK", NULL};
    static const char *const local_size[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "LOCAL_WORLD_SIZE", NULL};
    static const char *const rank[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID", NULL};
    static const char *const without_mpi[] = {GC_SIZE_WITHOUT_MPI, NULL};
    struct gc_launch launch = {0};
    const char *unused;

    launch.size = first_number(size, &launch.size_variable);
    /* A lone rank may be one of several that some other tool has started, such as torchrun in a batch script. */
    launch.local_rank = launch.size > 1 ? -1 : gc_environment_count("LOCAL_RANK");
    if (launch.local_rank < 0)
        launch.local_rank = first_number(local_rank, &unused);
    launch.local_size = first_number(local_size, &unused);
    if (launch.size <= 1 && first_number(without_mpi, &unused) > 1)
        launch.size = first_number(without_mpi, &launch.size_variable);
    /* Each of a launcher's ranks may be a torchrun. */
    launch.rank = first_number(without_mpi, &unused) >= launch.size ? gc_environment_count("RANK") : -1;
    if (launch.rank < 0 && launch.size > 1)
        launch.rank = first_number(rank, &unused);
    return launch;
}

bool gc_launch_is_without_mpi(struct gc_launch launch)
{
    return launch.size > 1 && strcmp(launch.size_variable, GC_SIZE_WITHOUT_MPI) == 0;
}

/* FNV-1a. */
uint64_t gc_hash(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static void identify(void)
{
    char boot[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

    if (file) {
        if (!fgets(boot, sizeof boot, file))
            boot[0] = '\0';
        fclose(file);
    }
    gethostname(host_name, sizeof host_name - 1);
    machine_id = gc_hash(gc_hash(0, boot, strlen(boot)), host_name, strlen(host_name));
}

const char *gc_host_name(void)
{
    pthread_once(&identified, identify);
    return host_name;
}

uint64_t gc_machine_id(void)
{
    pthread_once(&identified, identify);
    return machine_id;
}

uint64_t gc_host_id(void)
{
    const char *name = getenv("NCCL_HOSTID");

    return name && *name ? gc_hash(0, name, strlen(name)) : gc_machine_id();
}

size_t gc_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t gc_memory_size(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * gc_page_size();
}
