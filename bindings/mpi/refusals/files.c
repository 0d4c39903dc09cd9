/*
 * Reads and writes of files. In a collective one, a rank that refuses still takes part, with no data, so that the
 * others do not wait for it. Its request, or its _end call, then belongs to that empty part.
 */
#include "bindings/mpi/refusals/refusal.h"

static int raise_on_file(MPI_File file, struct gm_refusal *refusal)
{
    const int code = gm_refusal_code(refusal);

    PMPI_File_call_errhandler(file, code);
    return code;
}

static void clear_request(MPI_Request *request)
{
    if (request)
        *request = MPI_REQUEST_NULL;
}

/* The parts of a signature, as parameters and as arguments. */
#define AT (MPI_File file, MPI_Offset offset), (file, offset)
#define NEXT (MPI_File file), (file)
#define STATUS (, MPI_Status * status), (, status)
#define REQUEST (, MPI_Request * request), (, request)
#define BEGIN (), ()

/* What a rank does in place of the call. */
#define NOTHING(call)
#define NO_REQUEST(call) clear_request(request)
#define TAKE_PART(call) count = 0, call

/* NOLINTBEGIN(bugprone-macro-parentheses): types cannot have them */
#define FUNCTION(name, data_t, count_t, instead, first, first_arguments, last, last_arguments)            \
    GM_WRAP(name, (LIST first, data_t * data, count_t count, MPI_Datatype type LIST last),                \
            (LIST first_arguments, data, count, type LIST last_arguments))                                \
    {                                                                                                     \
        if (!gm_is_refused(data, count, type))                                                            \
            return GM_PASS_ON(MPI_##name, (LIST first_arguments, data, count, type LIST last_arguments)); \
        instead(GM_PASS_ON(MPI_##name, (LIST first_arguments, data, count, type LIST last_arguments)));   \
        return raise_on_file(file, GM_REFUSAL(MPI_##name, "Pass it a copy in host memory"));              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define BOTH_WAYS(prefix, suffix, count_t, ...)                       \
    FUNCTION(File_##prefix##read##suffix, void, count_t, __VA_ARGS__) \
    FUNCTION(File_##prefix##write##suffix, const void, count_t, __VA_ARGS__)

#if MPI_VERSION >= 4
#define ACCESS(prefix, suffix, ...) \
    BOTH_WAYS(prefix, suffix, int, __VA_ARGS__) BOTH_WAYS(prefix, suffix##_c, MPI_Count, __VA_ARGS__)
#else
#define ACCESS(prefix, suffix, ...) BOTH_WAYS(prefix, suffix, int, __VA_ARGS__)
#endif

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
ACCESS(, , NOTHING, NEXT, STATUS)
ACCESS(, _at, NOTHING, AT, STATUS)
ACCESS(, _shared, NOTHING, NEXT, STATUS)
ACCESS(i, , NO_REQUEST, NEXT, REQUEST)
ACCESS(i, _at, NO_REQUEST, AT, REQUEST)
ACCESS(i, _shared, NO_REQUEST, NEXT, REQUEST)

ACCESS(, _all, TAKE_PART, NEXT, STATUS)
ACCESS(, _at_all, TAKE_PART, AT, STATUS)
ACCESS(, _ordered, TAKE_PART, NEXT, STATUS)
ACCESS(i, _all, TAKE_PART, NEXT, REQUEST)
ACCESS(i, _at_all, TAKE_PART, AT, REQUEST)
ACCESS(, _all_begin, TAKE_PART, NEXT, BEGIN)
ACCESS(, _at_all_begin, TAKE_PART, AT, BEGIN)
ACCESS(, _ordered_begin, TAKE_PART, NEXT, BEGIN)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
