/*
 * Large messages between ranks that share a GPU, which stay on it.
 *
 * The sender copies the data into a slot of its link to the receiver, and MPI carries a *stand-in*: a message with the
 * same envelope and mode, whose first bytes name the slot. So MPI still does the matching, and a send is complete
 * without any help from the receiver. Every receive that may meet a stand-in looks at what it got.
 *
 * A probe sees only a length, so each slot in use has its own. The sender never uses a length again that one of the
 * program's messages has had. Such a message may still follow a stand-in that is under way, with the same length and
 * envelope, and is then its *twin*. MPI keeps their order, so a probe sees the twin only once the stand-in is matched.
 */
#ifndef GM_STAND_IN_H
#define GM_STAND_IN_H

#include "bindings/mpi/piece.h"
#include "bindings/mpi/request.h"

/* The lengths are odd multiples of the step. They are long, so that small receives need not look in a program without
 * CUDA. */
enum { GM_STAND_IN_MIN = 32 << 10, GM_STAND_IN_MAX = 256 << 10, GM_STAND_IN_STEP = 32 };

struct gm_slot;

/* The arguments of a send or a receive. */
struct gm_message {
    void *address;
    gm_count count;
    MPI_Datatype type;
    int peer, tag;
    MPI_Comm comm;
};

/* 0 if it has no data or no peer, or if its type is for MPI to refuse. */
static inline MPI_Count gm_message_bytes(const struct gm_message *message)
{
    return message->peer == MPI_PROC_NULL ? 0 : gm_array_bytes(message->count, message->type);
}

static inline bool gm_is_stand_in_length(MPI_Count bytes)
{
    return bytes > GM_STAND_IN_MIN && bytes < GM_STAND_IN_MAX && bytes / GM_STAND_IN_STEP % 2 &&
           bytes % GM_STAND_IN_STEP == 0;
}

/* Collective over MPI_COMM_WORLD, at the end of MPI_Init. */
void gm_stand_ins_begin(void);
void gm_stand_ins_end(void);

/* From now on, let the ranks that use the same GPU send us stand-ins. A process does that for one GPU. */
void gm_stand_ins_accept(int device);

/* How many receives put that off, or GM_ACCEPTING. */
extern atomic_int gm_stand_in_holds;

enum { GM_ACCEPTING = -1 };

static inline bool gm_stand_ins_are_accepted(void)
{
    return atomic_load(&gm_stand_in_holds) == GM_ACCEPTING;
}

/* Put that off until gm_stand_ins_allow(), while a receive is pending that will not look. False if it is too late. */
bool gm_stand_ins_hold_off(void);
void gm_stand_ins_allow(void);

void gm_stand_ins_retire(const struct gm_message *message, int length);

/* Before any send of the program's is made or prepared. */
static inline void gm_stand_ins_avoid(const struct gm_message *message)
{
    const MPI_Count bytes = gm_message_bytes(message);

    if (gm_is_stand_in_length(bytes))
        gm_stand_ins_retire(message, (int)bytes);
}

/* A short receive can only truncate a stand-in. It looks once they are accepted, so that the slot is not lost. */
static inline bool gm_stand_in_may_reach(const struct gm_message *receive)
{
    return gm_message_bytes(receive) > (gm_stand_ins_are_accepted() ? 0 : GM_STAND_IN_MIN);
}

/* A stand-in must end between two basic elements of the receiver's type, or MPICH refuses it. */
static inline bool gm_stand_in_suits(const struct gm_piece *piece)
{
    return piece->bytes >= 4 << 20 && piece->layout->basic_size && GM_STAND_IN_STEP % piece->layout->basic_size == 0;
}

/* Copy the piece into a slot, and write a stand-in of `*length` bytes to its block. NULL if it must go by the host. */
struct gm_slot *gm_stand_in_write(const struct gm_message *message, const struct gm_piece *piece, size_t *length);

/* It will not arrive. */
void gm_stand_in_withdraw(struct gm_slot *slot);

/* MPI has put `bytes` in the piece's block, or in its elements if it has none. If that is a stand-in, get the data. */
bool gm_stand_in_read(const struct gm_piece *piece, size_t bytes, bool is_truncated, struct gm_outcome *outcome);

/*
 * Put the count right in the `status` of a probe, which `matches` if it is MPI_Mprobe or MPI_Improbe. `finish_matched`
 * finishes the pending receives that an envelope matches. Returns an MPI code, which the error handler has had.
 */
int gm_stand_in_probed(MPI_Comm comm, bool matches, void (*finish_matched)(const struct gm_message *),
                       MPI_Status *status);

#endif
