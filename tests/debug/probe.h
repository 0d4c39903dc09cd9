/* What the tests' programs call, in place of the library and its watchdog. */
#ifndef PROBE_H
#define PROBE_H

#include "gpucoll_handles.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Print "at SOURCE in PATH" for the caller. */
GPUCOLL_API void probe_site(void);

GPUCOLL_API void probe_print(gpucoll_site_t site);

/* Print the site that a binding has given for the communicator's next call. */
GPUCOLL_API void probe_next_site(gpucoll_comm_t comm);

/* Once the main thread sleeps, print at most `size` bytes of its stack between brackets, and end the process. */
GPUCOLL_API void probe_stack(int size);

#ifdef __cplusplus
}
#endif

#endif
