/* Where the program makes an MPI call. */
#ifndef GM_SITE_H
#define GM_SITE_H

#include <gpucoll_handles.h>

struct gm_span {
    uintptr_t start, size;
};

/* It covers all of MPI's Fortran libraries, and whatever lies between them. It is empty in a program that has none. */
extern struct gm_span gm_fortran_span __attribute__((visibility("hidden")));

/* The code of this library. */
extern struct gm_span gm_own_span __attribute__((visibility("hidden")));

/* Find those libraries. Call it once, before other threads may call MPI. */
void gm_sites_begin(void);

gpucoll_site_t gm_site_outside_fortran(gpucoll_site_t site, const void *frame);

static inline int gm_span_holds(const struct gm_span *span, gpucoll_site_t site)
{
    return (uintptr_t)site - span->start < span->size;
}

/* Only in a function that the program itself calls, or MPI's Fortran library for it. */
#define GM_SITE()                                                                           \
    (__builtin_expect(gm_span_holds(&gm_fortran_span, __builtin_return_address(0)), 0)      \
         ? gm_site_outside_fortran(__builtin_return_address(0), __builtin_frame_address(0)) \
         : (gpucoll_site_t)__builtin_return_address(0))

#endif
