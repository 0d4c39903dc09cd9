#include "bindings/nccl/thread.h"

#include <signal.h>
#include <string.h>

enum { STACK_BYTES = 16 << 20 };

ncclResult_t gn_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    pthread_attr_t attributes;
    sigset_t blocked, before;
    int error;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    error = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error ? gn_fail(ncclSystemError, "cannot start a thread: %s.\nRaise the job's limit.", strerror(error))
                 : ncclSuccess;
}

void gn_thread_ignore_captures(void)
{
    gn_cuda.cuThreadExchangeStreamCaptureMode(&(int){GC_CU_STREAM_CAPTURE_MODE_RELAXED});
}
