/* One end of a message, and the buffer that MPI gets in place of the program's. */
#ifndef GM_TRANSFER_H
#define GM_TRANSFER_H

#include "bindings/mpi/aware.h"
#include "bindings/mpi/stand_in.h"

/* Zeroed, it is closed. */
struct gm_transfer {
    struct gm_message message; /* as MPI gets it */
    struct gm_piece piece;     /* closed if MPI's work on the program's buffer is all that it takes */
    bool owns_type, holds_off;
    struct gm_slot *slot; /* of the stand-in that is sent */
};

/* The GPU from or to which we have to copy the message, or GM_HOST. */
static inline int gm_message_locate(const struct gm_message *message)
{
    const int device = gm_layout_locate(message->address, message->count, message->type);

    return device == GM_HOST || message->peer == MPI_PROC_NULL || gm_mpi_is_cuda_aware() ? GM_HOST : device;
}

/* These return an MPI code, which the error handler has had. Close the transfer whatever the result. */

/* Have all ready that MPI is to send. */
int gm_transfer_open_send(struct gm_transfer *transfer, const struct gm_message *message, int device);

/* For a receive, or for a persistent send, whose data are not there yet. */
int gm_transfer_open_recv(struct gm_transfer *transfer, const struct gm_message *message, int device);
int gm_transfer_open_persistent(struct gm_transfer *transfer, const struct gm_message *message, int device);

/* At each start of a persistent send. If the transfer then has a slot, `stand_in` is to be sent in its place. */
int gm_transfer_reload(struct gm_transfer *transfer, MPI_Comm comm, struct gm_message *stand_in);

/* MPI has taken the message, or has refused it. */
void gm_transfer_end_post(struct gm_transfer *transfer);

/* MPI has refused or cancelled the send. */
void gm_transfer_withdraw(struct gm_transfer *transfer);

/* Bring what MPI has received into the program's buffer. With no `status`, that is the whole of a fetched copy. */
struct gm_outcome gm_transfer_deliver(const struct gm_transfer *transfer, const MPI_Status *status, int code);

void gm_transfer_close(struct gm_transfer *transfer);

#endif
