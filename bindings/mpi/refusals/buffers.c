/* The space for buffered sends, and packing in an external representation. */
#include "bindings/mpi/refusals/refusal.h"

#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
#define HAS_MPI_4_1 1

static int raise_on_session(MPI_Session session, int code)
{
    GM_PASS_ON(MPI_Session_call_errhandler, (session, code));
    return code;
}
#endif

/* `raise` is an expression of `code`. */
#define REFUSE(name, parameters, arguments, refused, remedy, raise)           \
    GM_WRAP(name, parameters, arguments)                                      \
    {                                                                         \
        if (refused) {                                                        \
            const int code = gm_refusal_code(GM_REFUSAL(MPI_##name, remedy)); \
            return raise;                                                     \
        }                                                                     \
        return GM_PASS_ON(MPI_##name, arguments);                             \
    }

#define ATTACH(name, parameters, arguments, raise)                          \
    REFUSE(name, parameters, arguments, gm_bytes_are_refused(space, bytes), \
           "Attach host memory, which also serves sends from the device", raise)

#define CONVERT(name, parameters, arguments)                                                                     \
    REFUSE(name, parameters, arguments, gm_is_refused(data, count, type) || gm_bytes_are_refused(packed, bytes), \
           "Pass it a copy in host memory", gm_raise_without_handle(code))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
/* clang-format off */
#define GLOBAL_CALLS(suffix, count_t, bytes_t) \
    ATTACH(Buffer_attach##suffix, (void *space, count_t bytes), (space, bytes), gm_raise_without_handle(code)) \
    CONVERT(Pack_external##suffix, (const char *format, const void *data, count_t count, MPI_Datatype type, \
                                    void *packed, bytes_t bytes, bytes_t *position), \
            (format, data, count, type, packed, bytes, position)) \
    CONVERT(Unpack_external##suffix, (const char *format, const void *packed, bytes_t bytes, bytes_t *position, \
                                      void *data, count_t count, MPI_Datatype type), \
            (format, packed, bytes, position, data, count, type))

#define CALLS_WITH_HANDLES(suffix, count_t) \
    ATTACH(Comm_attach_buffer##suffix, (MPI_Comm comm, void *space, count_t bytes), (comm, space, bytes), \
           gm_raise(comm, code)) \
    ATTACH(Session_attach_buffer##suffix, (MPI_Session session, void *space, count_t bytes), (session, space, bytes), \
           raise_on_session(session, code))
/* clang-format on */

GLOBAL_CALLS(, int, MPI_Aint)
#if MPI_VERSION >= 4
GLOBAL_CALLS(_c, MPI_Count, MPI_Count)
#endif
#ifdef HAS_MPI_4_1
CALLS_WITH_HANDLES(, int)
CALLS_WITH_HANDLES(_c, MPI_Count)
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
