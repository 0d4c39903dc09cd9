/* The site of a call that came through wrappers, such as a Fortran binding's. */
#ifndef GC_DEBUG_CALLER_H
#define GC_DEBUG_CALLER_H

#include "runtime/debug/site.h"

/* As gpucoll_site_find(). */
gc_site gc_caller_find(gc_site site, const void *frame, int (*is_wrapper)(gc_site));

#endif
