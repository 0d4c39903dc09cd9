/* Windows in device memory, and one-sided calls from or to it. */
#include "bindings/mpi/refusals/refusal.h"

#define HOST_WINDOW "Put the window in host memory"
#define HOST_COPY "Pass it a copy in host memory"

static int raise_on_window(MPI_Win win, struct gm_refusal *refusal, MPI_Request *request)
{
    const int code = gm_refusal_code(refusal);

    if (request)
        *request = MPI_REQUEST_NULL;
    PMPI_Win_call_errhandler(win, code);
    return code;
}

int gm_check_window(MPI_Comm comm, const void *base, MPI_Aint bytes)
{
    return gm_refuse_together(comm, gm_bytes_are_refused(base, bytes), GM_REFUSAL(MPI_Win_create, HOST_WINDOW));
}

/* With MPI_NO_OP, the origin's arguments may be anything. */
static bool operand_is_refused(const void *origin, MPI_Count count, MPI_Datatype type, MPI_Op op)
{
    return op != MPI_NO_OP && gm_is_refused(origin, count, type);
}

#define ON_WINDOW(name, parameters, arguments, request, remedy, refused)          \
    GM_WRAP(name, parameters, arguments)                                          \
    {                                                                             \
        if (refused)                                                              \
            return raise_on_window(win, GM_REFUSAL(MPI_##name, remedy), request); \
        return GM_PASS_ON(MPI_##name, arguments);                                 \
    }

/* A call, and its form with a request. */
#define PAIR(name, with_request, parameters, arguments, refused)                                                   \
    ON_WINDOW(name, (LIST parameters, MPI_Win win), (LIST arguments, win), NULL, HOST_COPY, refused)               \
    ON_WINDOW(with_request, (LIST parameters, MPI_Win win, MPI_Request * request), (LIST arguments, win, request), \
              request, HOST_COPY, refused)

#define TARGET(count_t) int target, MPI_Aint offset, count_t target_count, MPI_Datatype target_type
#define TARGET_ARGUMENTS target, offset, target_count, target_type

#define CREATE(name, unit_t)                                                                               \
    GM_WRAP(name, (void *base, MPI_Aint bytes, unit_t unit, MPI_Info info, MPI_Comm comm, MPI_Win *made),  \
            (base, bytes, unit, info, comm, made))                                                         \
    {                                                                                                      \
        const int code = gm_check_window(comm, base, bytes);                                               \
        return code != MPI_SUCCESS ? code : GM_PASS_ON(MPI_##name, (base, bytes, unit, info, comm, made)); \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
/* clang-format off */
#define TRANSFERS(suffix, count_t) \
    PAIR(Put##suffix, Rput##suffix, (const void *origin, count_t count, MPI_Datatype type, TARGET(count_t)), \
         (origin, count, type, TARGET_ARGUMENTS), gm_is_refused(origin, count, type)) \
    PAIR(Get##suffix, Rget##suffix, (void *origin, count_t count, MPI_Datatype type, TARGET(count_t)), \
         (origin, count, type, TARGET_ARGUMENTS), gm_is_refused(origin, count, type)) \
    PAIR(Accumulate##suffix, Raccumulate##suffix, \
         (const void *origin, count_t count, MPI_Datatype type, TARGET(count_t), MPI_Op op), \
         (origin, count, type, TARGET_ARGUMENTS, op), operand_is_refused(origin, count, type, op)) \
    PAIR(Get_accumulate##suffix, Rget_accumulate##suffix, \
         (const void *origin, count_t count, MPI_Datatype type, void *result, count_t result_count, \
          MPI_Datatype result_type, TARGET(count_t), MPI_Op op), \
         (origin, count, type, result, result_count, result_type, TARGET_ARGUMENTS, op), \
         operand_is_refused(origin, count, type, op) || gm_is_refused(result, result_count, result_type))

TRANSFERS(, int)
#ifndef OPEN_MPI
CREATE(Win_create, int)
#endif
#if MPI_VERSION >= 4
TRANSFERS(_c, MPI_Count)
CREATE(Win_create_c, MPI_Aint)
#endif

ON_WINDOW(Win_attach, (MPI_Win win, void *base, MPI_Aint bytes), (win, base, bytes), NULL, HOST_WINDOW,
          gm_bytes_are_refused(base, bytes))
ON_WINDOW(Fetch_and_op,
          (const void *origin, void *result, MPI_Datatype type, int target, MPI_Aint offset, MPI_Op op, MPI_Win win),
          (origin, result, type, target, offset, op, win), NULL, HOST_COPY,
          operand_is_refused(origin, 1, type, op) || gm_is_refused(result, 1, type))
ON_WINDOW(Compare_and_swap,
          (const void *origin, const void *expected, void *result, MPI_Datatype type, int target, MPI_Aint offset,
           MPI_Win win),
          (origin, expected, result, type, target, offset, win), NULL, HOST_COPY,
          gm_is_refused(origin, 1, type) || gm_is_refused(expected, 1, type) || gm_is_refused(result, 1, type))
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
