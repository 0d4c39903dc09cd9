#include "collectives/mpi/mail.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/mpi_share.h"
#include "runtime/wait.h"

enum { LETTER_MAX = 1 << 30 }; /* counts are ints */

struct gc_mpi_letter {
    MPI_Request request;
    int peer;
    bool sends;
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

/* The short tag cannot be read back, so the size is all that is known of the send. */
static gpucoll_status_t refuse(const struct gc_mpi_mail *mail, const struct gc_transfer *piece, int bytes)
{
    const char *rest = bytes == LETTER_MAX             ? " or more"
                       : (size_t)bytes == piece->bytes ? " of another type or call"
                                                       : "";
    char expected[96];

    gc_call_describe(piece->tag, expected, sizeof expected);
    return gc_fail(
        GPUCOLL_ERR_MISMATCH,
        "ranks disagree in a message on communicator \"%s\":\n  rank %d sends  %d bytes%s\n  rank %d expects  %s\n"
        "Give each message the same count and type at both ends, in the same order.",
        mail->health->settings->name, piece->peer, bytes, rest, mail->health->rank, expected);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test ends the requests */
static gpucoll_status_t post(struct gc_mpi_mail *mail, struct gc_transfer *transfer)
{
    const struct gc_transfer piece = gc_transfer_cut(transfer, LETTER_MAX);
    struct gc_mpi_letter *letter = &mail->letters[mail->count++];
    const int bytes = (int)piece.bytes, tag = short_tag(piece.tag);

    *letter = (struct gc_mpi_letter){MPI_REQUEST_NULL, piece.peer, piece.sends};
    if (piece.sends)
        return gc_mpi_check(MPI_Isend(piece.buffer, bytes, MPI_BYTE, piece.peer, tag, mail->comm, &letter->request),
                            "MPI_Isend");
    return gc_mpi_check(MPI_Irecv(piece.buffer, bytes, MPI_BYTE, piece.peer, tag, mail->comm, &letter->request),
                        "MPI_Irecv");
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* A message is looked at before it is received, since Open MPI can write a long one past the end of a short buffer. */
static gpucoll_status_t admit(struct gc_mpi_mail *mail, struct gc_transfer *transfer)
{
    int found = 0, bytes = 0;
    MPI_Status seen;
    const int result = MPI_Iprobe(transfer->peer, MPI_ANY_TAG, mail->comm, &found, &seen);

    if (result != MPI_SUCCESS || !found)
        return gc_mpi_check(result, "MPI_Iprobe");
    MPI_Get_count(&seen, MPI_BYTE, &bytes);
    if (seen.MPI_TAG != short_tag(transfer->tag) ||
        (size_t)bytes != gc_min(transfer->bytes - transfer->done, LETTER_MAX))
        return refuse(mail, transfer, bytes);
    return post(mail, transfer);
}

/* With every send posted, only receives are left in the list. */
static gpucoll_status_t admit_all(struct gc_mpi_mail *mail, const struct gc_call *call, const struct gc_wait *fresh)
{
    struct gc_wait wait = *fresh;

    for (;;) {
        struct gc_round round = {call->transfers, call->transfers + call->transfer_count};
        const size_t before = mail->count;
        gpucoll_status_t status = GPUCOLL_OK;
        struct gc_transfer *head = gc_round_next(&round);

        if (!head)
            return GPUCOLL_OK;
        wait.absent = &head->peer;
        for (; !status && head; head = gc_round_next(&round))
            status = admit(mail, head);
        if (mail->count > before)
            wait = *fresh;
        else if (!status)
            status = gc_pause(&wait, 0);
        if (status)
            return status;
    }
}

/* Testing one request moves them all. */
static gpucoll_status_t await(struct gc_mpi_letter *letter, const struct gc_wait *fresh)
{
    struct gc_wait wait = *fresh;
    int result, done = 0;

    wait.absent = &letter->peer;
    while ((result = MPI_Test(&letter->request, &done, MPI_STATUS_IGNORE)) == MPI_SUCCESS && !done) {
        const gpucoll_status_t status = gc_pause(&wait, 0);

        if (status)
            return status;
    }
    return gc_mpi_check(result, "a message");
}

gpucoll_status_t gc_mpi_exchange(struct gc_mpi_mail *mail, const struct gc_call *call)
{
    const struct gc_wait fresh = {.health = mail->health, .stalled = call->uncounted ? mail->health->stalled : NULL};
    gpucoll_status_t status = reserve(mail, call);

    mail->count = 0;
    for (struct gc_transfer *next = call->transfers; next < call->transfers + call->transfer_count; next++)
        while (!status && next->sends && !next->over)
            status = post(mail, next);
    if (!status)
        status = admit_all(mail, call, &fresh);
    for (size_t i = 0; !status && i < mail->count; i++)
        status = await(&mail->letters[i], &fresh);
    for (size_t i = 0; status && i < mail->count; i++) {
        struct gc_mpi_letter *letter = &mail->letters[i];

        if (letter->request != MPI_REQUEST_NULL && !letter->sends)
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
