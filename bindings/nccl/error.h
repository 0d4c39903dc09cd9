/* Results, and the text of ncclGetLastError(). As in NCCL, that is the whole process's. */
#ifndef GN_ERROR_H
#define GN_ERROR_H

#include "bindings/nccl/libraries.h"

enum { GN_MESSAGE_MAX = 3072 };

/* Keep the message and print it, since few programs ask for it. Returns `result`. */
ncclResult_t gn_fail(ncclResult_t result, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

ncclResult_t gn_out_of_memory(void);

ncclResult_t gn_translate(gpucoll_status_t status) __attribute__((cold));
ncclResult_t gn_translate_cuda(int error, const char *function) __attribute__((cold));
void gn_note_real_failure(void) __attribute__((cold));

/* Each passes on what a call has returned: of libgpucoll, of the driver, or of the real NCCL. */
static inline ncclResult_t gn_from_core(gpucoll_status_t status)
{
    return status ? gn_translate(status) : ncclSuccess;
}

static inline ncclResult_t gn_from_cuda(int error, const char *function)
{
    return error ? gn_translate_cuda(error, function) : ncclSuccess;
}

static inline bool gn_failed(ncclResult_t result)
{
    return result != ncclSuccess && result != ncclInProgress;
}

static inline ncclResult_t gn_from_real(ncclResult_t result)
{
    if (gn_failed(result))
        gn_note_real_failure();
    return result;
}

/* Of two results, the one to return: the first failure, or else any that is in progress. */
static inline ncclResult_t gn_worse(ncclResult_t first, ncclResult_t second)
{
    return gn_failed(first) || second == ncclSuccess ? first : second;
}

#define GN_CU(name, ...) gn_from_cuda(gn_cuda.name(__VA_ARGS__), #name)
#define GN_REAL(name, ...) (gn_real.name ? gn_from_real(gn_real.name(__VA_ARGS__)) : gn_lacks(#name))

const char *gn_last_error(void);

#endif
