#include "collectives/mpi/mail.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/mpi_share.h"
#include "runtime/wait.h"

enum { LETTER_MAX = 1 << 30 }; /* counts are ints */

struct gc_mpi_letter {
    struct gc_transfer piece;
    MPI_Request request;
};

/* MPI promises 15 bits of tag. */
static int short_tag(uint64_t tag)
{
    return (int)(tag * UINT64_C(0x9e3779b97f4a7c15) >> 49);
}

static gpucoll_status_t reserve(struct gc_mpi_mail *mail, const struct gc_call *call)
{
    struct gc_mpi_letter *letters;
    size_t room = 0;

    for (int i = 0; i < call->transfer_count; i++)
        room += call->transfers[i].bytes / LETTER_MAX + 1;
    if (room <= mail->room)
        return GPUCOLL_OK;
    letters = realloc(mail->letters, room * sizeof *letters);
    if (!letters)
        return gc_fail_errno(ENOMEM, "list the messages of a call");
    mail->letters = letters;
    mail->room = room;
    return GPUCOLL_OK;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test ends the requests */
static gpucoll_status_t post(struct gc_mpi_mail *mail, struct gc_mpi_letter *letter, struct gc_transfer piece)
{
    *letter = (struct gc_mpi_letter){piece, MPI_REQUEST_NULL};
    if (piece.sends)
        return gc_mpi_check(MPI_Isend(piece.buffer, (int)piece.bytes, MPI_BYTE, piece.peer, short_tag(piece.tag),
                                      mail->comm, &letter->request),
                            "MPI_Isend");
    return gc_mpi_check(
        MPI_Irecv(piece.buffer, (int)piece.bytes, MPI_BYTE, piece.peer, MPI_ANY_TAG, mail->comm, &letter->request),
        "MPI_Irecv");
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static gpucoll_status_t refuse(const struct gc_mpi_mail *mail, const struct gc_transfer *piece)
{
    char expected[96];

    gc_call_describe(piece->tag, expected, sizeof expected);
    return gc_fail(
        GPUCOLL_ERR_MISMATCH,
        "ranks disagree in a message on communicator \"%s\":\n  rank %d sends another\n  rank %d expects  %s\n"
        "Give each message the same count and type at both ends, in the same order.",
        mail->health->settings->name, piece->peer, mail->health->rank, expected);
}

/* Testing one request moves them all. */
static gpucoll_status_t await(const struct gc_mpi_mail *mail, struct gc_mpi_letter *letter, struct gc_calls *stalled)
{
    const struct gc_transfer *piece = &letter->piece;
    struct gc_wait wait = {.health = mail->health, .absent = &piece->peer, .stalled = stalled};
    int result, done = 0, class = MPI_SUCCESS, bytes = 0;
    MPI_Status seen;

    while ((result = MPI_Test(&letter->request, &done, &seen)) == MPI_SUCCESS && !done) {
        const gpucoll_status_t status = gc_pause(&wait, 0);

        if (status)
            return status;
    }
    if (result != MPI_SUCCESS) {
        MPI_Error_class(result, &class);
        return class == MPI_ERR_TRUNCATE ? refuse(mail, piece) : gc_mpi_check(result, "a message");
    }
    if (piece->sends)
        return GPUCOLL_OK;
    MPI_Get_count(&seen, MPI_BYTE, &bytes);
    return seen.MPI_TAG == short_tag(piece->tag) && (size_t)bytes == piece->bytes ? GPUCOLL_OK : refuse(mail, piece);
}

gpucoll_status_t gc_mpi_exchange(struct gc_mpi_mail *mail, const struct gc_call *call)
{
    gpucoll_status_t status = reserve(mail, call);
    size_t count = 0;

    /* Receives go first, so that MPI need not keep what comes early, and a disagreement is seen before a send hangs. */
    for (int sends = 0; sends < 2; sends++)
        for (struct gc_transfer *next = call->transfers; next < call->transfers + call->transfer_count; next++)
            while (!status && next->sends == sends && !next->over)
                status = post(mail, &mail->letters[count++], gc_transfer_cut(next, LETTER_MAX));
    for (size_t i = 0; !status && i < count; i++)
        status = await(mail, &mail->letters[i], call->uncounted ? mail->health->stalled : NULL);
    for (size_t i = 0; status && i < count; i++) {
        struct gc_mpi_letter *letter = &mail->letters[i];

        if (letter->request != MPI_REQUEST_NULL && !letter->piece.sends)
            MPI_Cancel(&letter->request);
        if (letter->request != MPI_REQUEST_NULL)
            MPI_Request_free(&letter->request);
    }
    return status;
}

void gc_mpi_mail_close(struct gc_mpi_mail *mail)
{
    free(mail->letters);
}
