/* Exchanges over the MPI library's own messages. */
#ifndef GC_MPI_MAIL_H
#define GC_MPI_MAIL_H

#include "collectives/call.h"
#include "runtime/health.h"

/* Zeroed but for its first two fields, to begin with. Errors on `comm` must return. */
struct gc_mpi_mail {
    MPI_Comm comm;
    struct gc_health *health;
    struct gc_mpi_letter *letters;
    size_t count, room;
};

gpucoll_status_t gc_mpi_exchange(struct gc_mpi_mail *mail, const struct gc_call *call);
void gc_mpi_mail_close(struct gc_mpi_mail *mail);

#endif
