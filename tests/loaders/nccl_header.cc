/* This compiles if runtime/nccl/api.h agrees with NCCL's header. */
#include <nccl.h>

#include "runtime/nccl/loader.h"
#include "tests/loaders/same_abi.hh"

GC_NCCL_CONSTANTS(SAME_CONSTANT)

PAIR(gc_ncclUniqueId, ncclUniqueId);
SAME_SIZE(gc_ncclUniqueId, ncclUniqueId);

/* Ours is the start of theirs, and leaves each field unset as theirs does. */
PAIR(gc_ncclConfig_t, ncclConfig_t);
constexpr gc_ncclConfig_t ours = GC_NCCL_CONFIG_INITIALIZER;
constexpr ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
static_assert(ours.size == sizeof ours && sizeof ours <= sizeof theirs && ours.version == GC_NCCL_OLDEST, "config");
#define PLACE(field) SAME_FIELD(gc_ncclConfig_t, field, ncclConfig_t, field)
#define OPTION(field) \
    PLACE(field);     \
    static_assert(ours.field == theirs.field, #field)
PLACE(size);
PLACE(version);
OPTION(magic);
OPTION(blocking);
OPTION(cgaClusterSize);
OPTION(minCTAs);
OPTION(maxCTAs);
OPTION(netName);
OPTION(splitShare);
#if NCCL_VERSION_CODE >= 22600
OPTION(trafficClass);
#endif

#define SAME_FUNCTION(result, name, parameters) \
    static_assert(same_abi<result parameters, decltype(name)>::value, #name);
GC_NCCL_FUNCTIONS(SAME_FUNCTION)
static_assert(GC_NCCL_SPLIT_NOCOLOR == NCCL_SPLIT_NOCOLOR, "split");

#if NCCL_VERSION_CODE >= 21900
GC_NCCL_2_19_FUNCTIONS(SAME_FUNCTION)
#endif

#if NCCL_VERSION_CODE >= 22200
PAIR(gc_ncclSimInfo_t, ncclSimInfo_t);
SAME_SIZE(gc_ncclSimInfo_t, ncclSimInfo_t);
constexpr gc_ncclSimInfo_t our_simulation = GC_NCCL_SIM_INFO_INITIALIZER;
constexpr ncclSimInfo_t their_simulation = NCCL_SIM_INFO_INITIALIZER;
static_assert(our_simulation.magic == their_simulation.magic, "simulation");
GC_NCCL_2_22_FUNCTIONS(SAME_FUNCTION)
#endif

#if NCCL_VERSION_CODE >= 22700
PAIR(gc_ncclWindow_t, ncclWindow_t);
static_assert(GC_NCCL_WIN_COLL_SYMMETRIC == NCCL_WIN_COLL_SYMMETRIC, "window");
GC_NCCL_2_27_FUNCTIONS(SAME_FUNCTION)
#endif
