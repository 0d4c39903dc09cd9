/* What stands behind a struct gm_layout, for layout.c and layout_copy.c. */
#ifndef GM_LAYOUT_ENTRY_H
#define GM_LAYOUT_ENTRY_H

#include <stdatomic.h>

#include "bindings/mpi/layout.h"
#include "bindings/mpi/typemap.h"

struct gm_layout_entry {
    struct gm_layout layout;
    struct gm_typemap map;
    bool is_permanent;
    atomic_long references; /* the type's attribute, and each gm_layout_acquire(); not counted if it is permanent */
};

static inline struct gm_layout_entry *gm_entry_of(const struct gm_layout *layout)
{
    return (struct gm_layout_entry *)layout;
}

/* Whether some variable of the element at `address` is not on `device`, as when a header on the host leads the data. */
bool gm_layout_is_mixed(const struct gm_layout *layout, const void *address, int device);

#endif
