/* The functions that are the real NCCL's alone: its device API, one-sided calls, parameters and the like. */
#include "bindings/nccl/group.h"

#define UNWRAP(...) __VA_ARGS__

#define X(name, parameters, arguments)             \
    ncclResult_t name parameters                   \
    {                                              \
        return GN_FORWARD(name, UNWRAP arguments); \
    }                                              \
    GN_TWIN(name);
GN_FORWARDED_WITH_COMM(X)
#undef X

#define X(name, parameters, arguments)          \
    ncclResult_t name parameters                \
    {                                           \
        gn_group_open_real();                   \
        return GN_REAL(name, UNWRAP arguments); \
    }                                           \
    GN_TWIN(name);
GN_FORWARDED(X)
#undef X

/* These cannot return an error. They give `own` for a communicator that we serve, and `none` after a failure. */
#define ANSWER(type, name, parameters, arguments, own, none)              \
    type name parameters                                                  \
    {                                                                     \
        ncclComm_t ours = gn_is_foreign(comm) ? NULL : comm;              \
        type answer = none;                                               \
                                                                          \
        if (gn_is_served(comm))                                           \
            return own;                                                   \
        if (gn_comm_find_real(&comm, #name))                              \
            return answer;                                                \
        if (gn_real.name)                                                 \
            answer = gn_real.name arguments;                              \
        gn_comm_done(ours, gn_real.name ? ncclSuccess : gn_lacks(#name)); \
        return answer;                                                    \
    }                                                                     \
    GN_TWIN(name)

/* No rank of ours can load from another's memory, so each is alone in the teams that stand for that. */
static const ncclTeam_t no_team, alone = {1, 0, 1};

static ncclTeam_t world(ncclComm_t comm)
{
    return (ncclTeam_t){comm->size, comm->rank, 1};
}

ANSWER(ncclTeam_t, ncclTeamWorld, (ncclComm_t comm), (comm), world(comm), no_team);
ANSWER(ncclTeam_t, ncclTeamRail, (ncclComm_t comm), (comm), world(comm), no_team);
ANSWER(ncclTeam_t, ncclTeamLsa, (ncclComm_t comm), (comm), alone, no_team);
ANSWER(ncclTeam_t, ncclTeamCft, (ncclComm_t comm, int mode), (comm, mode), alone, no_team);
ANSWER(ncclTeam_t, ncclTeamCftMultimem, (ncclComm_t comm), (comm), alone, no_team);
ANSWER(int, ncclTeamRankToWorld, (ncclComm_t comm, ncclTeam_t team, int rank), (comm, team, rank),
       comm->rank + (rank - team.rank) * team.stride, -1);
ANSWER(int, ncclTeamRankToLsa, (ncclComm_t comm, ncclTeam_t team, int rank), (comm, team, rank),
       (rank - team.rank) * team.stride, -1);

int ncclLLA2ACalcSlots(int elements, int element_size)
{
    if (gn_load_real() && gn_real.ncclLLA2ACalcSlots)
        return gn_real.ncclLLA2ACalcSlots(elements, element_size);
    gn_lacks(__func__);
    return -1;
}
GN_TWIN(ncclLLA2ACalcSlots);

/* With no NCCL, there is nothing for these to print or to reset. */
#define X(name)                             \
    void name(void)                         \
    {                                       \
        if (gn_load_real() && gn_real.name) \
            gn_real.name();                 \
    }
X(ncclParamDumpAll)
X(ncclResetDebugInit)
X(ncclResetDebugInitInternal)
#undef X
GN_TWIN(ncclParamDumpAll);
GN_TWIN(ncclResetDebugInit);
