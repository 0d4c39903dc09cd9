#include "launcher/rank/frameworks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/defaults.h"
#include "launcher/common/ports.h"
#include "launcher/job/groups.h"
#include "runtime/base/rank_exits.h"

/* The part of a GPU's memory that a process of JAX takes at its start, unless it is told otherwise. */
#define JAX_MEMORY_FRACTION 0.75

static void set_number(const char *name, int value)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static void set_ranks(const struct gc_identity *identity, const char *groups, int group_size)
{
    const struct gc_group group = gc_groups_find(groups, identity->rank);
    const int local_rank = identity->local_rank % group_size;
    const int from_group_on = identity->local_size - (identity->local_rank - local_rank);

    set_number("RANK", identity->rank);
    set_number("WORLD_SIZE", identity->size);
    set_number("LOCAL_RANK", local_rank);
    set_number("LOCAL_WORLD_SIZE", from_group_on < group_size ? from_group_on : group_size);
    set_number("GROUP_RANK", group.index);
    set_number("NODE_RANK", group.index);
    set_number("GROUP_WORLD_SIZE", group.count);
    set_number("ROLE_RANK", identity->rank);
    set_number("ROLE_WORLD_SIZE", identity->size);
    setenv("ROLE_NAME", "default", 1);
}

static void set_torch(const struct gc_rank_role *role)
{
    gc_default_set("MASTER_ADDR", "%s", role->master);
    if (role->port)
        gc_default_set("MASTER_PORT", "%d", role->port + GC_PORT_TORCH);
    /* Lightning, for one, believes the variables above only if this is set. */
    gc_default_set("TORCHELASTIC_RUN_ID", "%s", role->job);
    set_number("TORCHELASTIC_RESTART_COUNT", 0);
    set_number("TORCHELASTIC_MAX_RESTARTS", 0);
}

/* Left alone, JAX looks for rank 0 on the host of mpirun, and CuPy on the loopback at a fixed port. */
static void set_other_servers(const char *master, int port)
{
    const bool is_bare_ipv6 = strchr(master, ':') && *master != '[';
    char *host = is_bare_ipv6 ? gc_format("[%s]", master) : gc_format("%s", master);

    if (gc_is_set("JAX_COORDINATOR_PORT"))
        gc_default_set("JAX_COORDINATOR_ADDRESS", "%s:%s", host, getenv("JAX_COORDINATOR_PORT"));
    else
        gc_default_set("JAX_COORDINATOR_ADDRESS", "%s:%d", host, port + GC_PORT_JAX);
    gc_default_set("CUPYX_DISTRIBUTED_HOST", "%s", master);
    gc_default_set("CUPYX_DISTRIBUTED_PORT", "%d", port + GC_PORT_CUPY);
    free(host);
}

/* Left alone, these take the local rank that MPI or Slurm gives, which may be beyond the last GPU. */
static void set_device(const struct gc_identity *identity, int gpus)
{
    gc_default_set("JAX_LOCAL_DEVICE_IDS", "%d", identity->local_rank % gpus);
    /* Where GPUs are to spare, nccl-tests may give each rank several. */
    if (identity->local_size > gpus)
        gc_default_set("NCCL_TESTS_DEVICE", "%d", identity->local_rank % gpus);
}

static bool jax_preallocates(void)
{
    const char *value = getenv("XLA_PYTHON_CLIENT_PREALLOCATE");

    return !value || (strcmp(value, "false") != 0 && strcmp(value, "False") != 0 && strcmp(value, "0") != 0);
}

/* JAX refuses to have both names. Every release knows the older one, which is also the one that scripts tend to set. */
static void share_jax_memory(int sharers)
{
    if (jax_preallocates() && !gc_is_set("XLA_CLIENT_MEM_FRACTION"))
        gc_default_set("XLA_PYTHON_CLIENT_MEM_FRACTION", "%.4g", JAX_MEMORY_FRACTION / sharers);
}

void gc_frameworks_set_variables(const struct gc_rank_role *role, const struct gc_identity *identity,
                                 struct gc_rank_gpus gpus, bool accelerate_nccl)
{
    const char *given = getenv("MASTER_ADDR");

    set_ranks(identity, role->groups, gc_group_size(identity->local_size, accelerate_nccl ? gpus.visible : 0));
    set_torch(role);
    if (!accelerate_nccl)
        return;
    if (role->port)
        set_other_servers(given && *given ? given : role->master, role->port);
    /* For gpucoll_init, which with no MPI must know that all ranks are on this host. */
    gc_default_set("GPURUN_LOCAL_SIZE", "%d", identity->local_size);
    gc_default_set(GC_RANK_EXITS_VARIABLE, "%s", role->job);
    if (gpus.visible > 0)
        set_device(identity, gpus.visible);
    if (gpus.sharers > 1)
        share_jax_memory(gpus.sharers);
}
