/* Where the program makes an MPI call. */
#ifndef GM_SITE_H
#define GM_SITE_H

#include <gpucoll_handles.h>

/* Only in a function that the program itself calls. */
#define GM_SITE() ((gpucoll_site_t)__builtin_return_address(0))

#endif
