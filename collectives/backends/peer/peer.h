/*
 * The peer kernels: collectives and messages among ranks whose kernels run at the same time, because they have a GPU
 * each or share one under MPS. They use the memory that ipc/ipc.h sets up. A rank pushes into the memory of others, and
 * polls only its own. Every fence and flag is at system scope. No number comes from the host, so graphs replay.
 *
 * Lanes. A call is dealt to lanes, each of which talks only to the same lane on other ranks. A thread block serves one.
 * Blocks that wait hold multiprocessors, which a late rank may need. So a lane that has waited long is parked, and its
 * block leaves. The first block stays, takes the parked lanes in turn, and looks for an abort between them. A call thus
 * ends as long as the GPU has room for every first block and one more. A large call first waits in a gate, a launch of
 * one block, so that it seldom comes to that.
 *
 * Headers. A collective sends every rank its signature. No buffer is written before all have come and are equal. The
 * number of the collective is its flag, and its lowest bit picks one of two halves for headers and packets. A rank
 * sends header n + 1 only when its kernel n has ended, and needs all headers n + 1 before it begins n + 2. So a half is
 * never written while it is read, and whoever has all headers n may write any rank's scratch.
 *
 * Packets. A small collective sends four bytes of data and the flag in each word, and so needs no fence. A flag comes
 * round after 2^32 calls, so each half is overwritten by its owner every 2^30.
 *
 * Steps. A larger collective moves in pieces. In step s, a lane does three things side by side:
 *   - it pushes piece s into a slot of its receivers' scratch;
 *   - it tells every rank that it has taken s steps (release), and waits until they all have (acquire);
 *   - it combines or copies piece s - 2. In two shots, it combines only its own part of that, pushes the result into a
 *     second slot, and copies out the other ranks' parts of piece s - 4.
 * A lane has four slots of each kind. When step s begins, all have taken s - 1 steps. So piece s - 2 has come, and
 * piece s - 4 has been read. The slots are few and small enough to stay in the L2 cache. On one GPU, data that goes to
 * all ranks stays in a slot of its sender. If every header names registered buffers, step 0 works on those with no
 * copy, and step 1 waits until all have.
 *
 * Messages. Each lane has four slots for each sender. The sender fills one once the receiver has taken the piece that
 * was there (acquire), and posts the message's tag and the piece's number (release). The receiver waits for the number
 * (acquire), compares the tag, copies the piece out, and counts it as taken. That needs no fence, as what it
 * read has been stored by then. A lane moves whichever of its channels can move, so none holds up another.
 */
#ifndef GC_PEER_H
#define GC_PEER_H

#include "collectives/backends/ipc/ipc.h"

enum {
    GC_PEER_PACKET_BYTES = GC_PACKET_HALF / 2, /* of data, from all ranks together */
    GC_PEER_ONE_SHOT_BYTES = 4 << 20,          /* that a rank reads, at most */
};

enum { GC_PEER_GATED_BYTES = 24 << 20 }; /* from here on, a gate costs about a twentieth of the call */

/* This rank's share of its GPU's multiprocessors, within the kernels' limits. */
int gc_peer_count_lanes(const struct gc_team *team);

gpucoll_status_t gc_peer_collective(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape);
gpucoll_status_t gc_peer_messages(struct gc_ipc *self, const struct gc_call *call);

#endif
