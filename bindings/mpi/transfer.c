#include "bindings/mpi/transfer.h"

#include "bindings/mpi/overrun.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/shape.h"
#include "bindings/mpi/watch.h"

static int checked(const struct gm_transfer *transfer, int code)
{
    return code == MPI_SUCCESS ? code : gm_request_raise(transfer->message.comm, code);
}

static void describe_bytes(struct gm_message *message, void *address, size_t bytes)
{
    message->address = address;
    message->count = (gm_count)bytes;
    message->type = MPI_PACKED;
}

/* Packed data match any type at the other end. A dense type stays, so that MPI checks it as before. */
static int describe_copy(struct gm_transfer *transfer)
{
    struct gm_message *message = &transfer->message;
    const struct gm_piece *piece = &transfer->piece;
    int code;

    if (piece->layout->is_dense) {
        message->address = gm_offset(piece->packed, -piece->layout->first);
        return MPI_SUCCESS;
    }
    describe_bytes(message, piece->packed, piece->bytes);
    if ((size_t)message->count == piece->bytes && message->count > 0)
        return MPI_SUCCESS;
    message->count = 1;
    code = gm_bytes_type((MPI_Count)piece->bytes, 0, &message->type);
    transfer->owns_type = code == MPI_SUCCESS;
    return code;
}

static int stage_send(struct gm_transfer *transfer)
{
    const int code = gm_piece_reserve(&transfer->piece, transfer->piece.bytes);

    return code == MPI_SUCCESS ? describe_copy(transfer) : code;
}

static int stage_recv(struct gm_transfer *transfer)
{
    struct gm_piece *piece = &transfer->piece;
    MPI_Datatype type;
    int code = gm_piece_reserve(piece, gm_overrun_room(piece->bytes));

    if (code == MPI_SUCCESS)
        code = gm_overrun_type(&piece->block, &type, &transfer->owns_type);
    if (code != MPI_SUCCESS)
        return code;
    if (type == MPI_DATATYPE_NULL)
        return describe_copy(transfer);
    describe_bytes(&transfer->message, piece->packed, 1);
    transfer->message.type = type;
    return code;
}

static int open_piece(struct gm_transfer *transfer, int device)
{
    const struct gm_message *message = &transfer->message;

    if (device != GM_HOST)
        gm_stand_ins_accept(device);
    return checked(transfer, gm_piece_open(&transfer->piece, message->address, message->count, message->type, device));
}

/* The piece has a block of GM_STAND_IN_MAX bytes or more. */
static bool write_stand_in(struct gm_transfer *transfer, struct gm_message *message)
{
    size_t length;

    transfer->slot = gm_stand_in_write(message, &transfer->piece, &length);
    if (transfer->slot)
        describe_bytes(message, transfer->piece.packed, length);
    return transfer->slot != NULL;
}

static bool try_stand_in(struct gm_transfer *transfer)
{
    struct gm_piece *piece = &transfer->piece;

    if (!gm_stand_in_suits(piece) || gm_piece_reserve(piece, GM_STAND_IN_MAX) != MPI_SUCCESS)
        return false;
    if (write_stand_in(transfer, &transfer->message))
        return true;
    gm_block_give_back(&piece->block);
    return false;
}

static int fetch(const struct gm_transfer *transfer)
{
    gm_report_message(GM_ON_HOST);
    gm_traits |= GPUCOLL_WAS_STAGED;
    return gm_piece_fetch(&transfer->piece);
}

int gm_transfer_open_send(struct gm_transfer *transfer, const struct gm_message *message, int device)
{
    int code;

    *transfer = (struct gm_transfer){.message = *message};
    gm_stand_ins_avoid(message);
    if (device == GM_HOST)
        return MPI_SUCCESS;
    code = open_piece(transfer, device);
    if (code != MPI_SUCCESS || try_stand_in(transfer))
        return code;
    code = stage_send(transfer);
    return checked(transfer, code == MPI_SUCCESS ? fetch(transfer) : code);
}

int gm_transfer_open_persistent(struct gm_transfer *transfer, const struct gm_message *message, int device)
{
    int code;

    *transfer = (struct gm_transfer){.message = *message};
    code = open_piece(transfer, device);
    return code == MPI_SUCCESS ? checked(transfer, stage_send(transfer)) : code;
}

int gm_transfer_reload(struct gm_transfer *transfer, MPI_Comm comm, struct gm_message *stand_in)
{
    transfer->message.comm = comm;
    transfer->slot = NULL;
    *stand_in = transfer->message;
    if (gm_stand_in_suits(&transfer->piece) && write_stand_in(transfer, stand_in))
        return MPI_SUCCESS;
    return checked(transfer, fetch(transfer));
}

/* A program without CUDA is spared the work on its datatypes that a stand-in would need. */
int gm_transfer_open_recv(struct gm_transfer *transfer, const struct gm_message *message, int device)
{
    *transfer = (struct gm_transfer){.message = *message};
    if (device != GM_HOST) {
        const int code = open_piece(transfer, device);

        return code == MPI_SUCCESS ? checked(transfer, stage_recv(transfer)) : code;
    }
    if (!gm_stand_in_may_reach(message))
        return MPI_SUCCESS;
    transfer->holds_off = !gm_cuda_may_be_loaded() && gm_stand_ins_hold_off();
    return transfer->holds_off ? MPI_SUCCESS : open_piece(transfer, device);
}

void gm_transfer_withdraw(struct gm_transfer *transfer)
{
    if (transfer->slot)
        gm_stand_in_withdraw(transfer->slot);
    transfer->slot = NULL;
}

static size_t bytes_received(const MPI_Status *status)
{
    MPI_Count bytes = 0;
    int is_cancelled = 0;

    PMPI_Test_cancelled(status, &is_cancelled);
    if (!is_cancelled)
        PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return (size_t)bytes;
}

/* After a truncation, Open MPI gives the length of the whole message, and MPICH that of what it has written. */
struct gm_outcome gm_transfer_deliver(const struct gm_transfer *transfer, const MPI_Status *status, int code)
{
    const struct gm_piece *piece = &transfer->piece;
    struct gm_outcome outcome = {0};
    size_t sent, bytes;

    if (!piece->layout || (code != MPI_SUCCESS && gm_class_of(code) != MPI_ERR_TRUNCATE))
        return outcome;
    sent = status ? bytes_received(status) : piece->bytes;
    bytes = sent < piece->bytes ? sent : piece->bytes;
    if (gm_stand_in_read(piece, bytes, code != MPI_SUCCESS || sent > bytes, &outcome) || !piece->packed)
        return outcome;
    outcome.error = gm_piece_store(piece, bytes);
    if (!outcome.error && sent > bytes && code == MPI_SUCCESS)
        outcome.error = MPI_ERR_TRUNCATE;
    return outcome;
}

void gm_transfer_end_post(struct gm_transfer *transfer)
{
    if (transfer->owns_type)
        PMPI_Type_free(&transfer->message.type);
    transfer->owns_type = false;
}

void gm_transfer_close(struct gm_transfer *transfer)
{
    if (transfer->holds_off)
        gm_stand_ins_allow();
    gm_piece_close(&transfer->piece);
}
