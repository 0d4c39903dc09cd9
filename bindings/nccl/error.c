#include "bindings/nccl/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_WITH_TIMEOUT = 23003 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char last_error[GN_MESSAGE_MAX];
static atomic_bool is_ours; /* or else the real NCCL has had a later one */

/* In one write, so that the ranks' lines do not mix. */
static void print(const char *message)
{
    char lines[2 * GN_MESSAGE_MAX] = "";
    size_t used = 0;

    for (int length; *message && used < sizeof lines; message += length + (message[length] == '\n')) {
        length = (int)strcspn(message, "\n");
        used += (size_t)snprintf(lines + used, sizeof lines - used, "gpucoll: %.*s\n", length, message);
    }
    fputs(lines, stderr);
}

/* A message that is repeated is left alone, since another thread may be reading it. */
static void keep(const char *message, bool prints)
{
    pthread_mutex_lock(&lock);
    if (strncmp(message, last_error, sizeof last_error - 1) != 0) {
        snprintf(last_error, sizeof last_error, "%s", message);
        if (prints)
            print(message);
    }
    is_ours = true;
    pthread_mutex_unlock(&lock);
}

ncclResult_t gn_fail(ncclResult_t result, const char *format, ...)
{
    char message[GN_MESSAGE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    keep(message, true);
    return result;
}

ncclResult_t gn_out_of_memory(void)
{
    return gn_fail(ncclSystemError, "the host is out of memory.\nFree some, or raise the job's limit.");
}

/* A fault comes back only to a program that has asked to handle it, so it is not printed. */
ncclResult_t gn_translate(gpucoll_status_t status)
{
    keep(gn_core.last_error(), status < GPUCOLL_ERR_MISMATCH || status > GPUCOLL_ERR_TIMEOUT);
    switch (status) {
    case GPUCOLL_ERR_ARGUMENT:
        return ncclInvalidArgument;
    case GPUCOLL_ERR_UNAVAILABLE:
    case GPUCOLL_ERR_MISMATCH:
        return ncclInvalidUsage;
    case GPUCOLL_ERR_PEER:
        return ncclRemoteError;
    case GPUCOLL_ERR_TIMEOUT:
        return gn_version() >= FIRST_WITH_TIMEOUT ? ncclTimeout : ncclRemoteError;
    default:
        return ncclSystemError;
    }
}

ncclResult_t gn_translate_cuda(int error, const char *function)
{
    const char *text = NULL;

    gn_cuda.cuGetErrorString(error, &text);
    return gn_fail(ncclUnhandledCudaError, "%s failed: %s (CUDA error %d).", function, text ? text : "unknown", error);
}

void gn_note_real_failure(void)
{
    is_ours = false;
}

const char *gn_last_error(void)
{
    return is_ours || !gn_load_real() ? last_error : gn_real.ncclGetLastError(NULL);
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "a remote process has failed or left",
        [ncclInProgress] = "in progress",
        [ncclTimeout] = "timeout",
    };

    if (gn_load_real())
        return gn_real.ncclGetErrorString(result);
    return (size_t)result < sizeof texts / sizeof *texts ? texts[result] : "unknown result code";
}
GN_TWIN(ncclGetErrorString);
