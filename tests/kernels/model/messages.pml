/*
 * Messages, as collectives/backends/peer/peer.h describes them. Each process is one lane of a rank, which sends to the
 * next rank and receives from the one before. RANKS and DEPTH, the slots of a channel, come from the command line.
 */
#define FLAGS (2 * DEPTH) /* stands for 2^32 */

/* A rank writes the posts of the next one, and the count that the one before reads. */
#define BLOCK_WORDS (DEPTH + 1)
#define WORDS (RANKS * BLOCK_WORDS)
#define POST(from, number) ((from) * BLOCK_WORDS + (number) % DEPTH)
#define TAKEN(by) ((by) * BLOCK_WORDS + DEPTH)
#define SLOTS (RANKS * DEPTH)
#define SLOT(from, number) ((from) * DEPTH + (number) % DEPTH)

#include "memory.pml"

#define NO_FENCE 1
#define NO_CREDIT 2
#define EXTRA_CREDIT 3
#define FORGETS_START 4
#define STARTS_AT_ZERO 5

byte fault, launches, pieces, parks;

#define next ((rank + 1) % RANKS)
#define before ((rank + RANKS - 1) % RANKS)
#define flag_for(number) (((number) + (fault == STARTS_AT_ZERO -> 0 : FLAGS - DEPTH)) % FLAGS)
#define credit (fault == NO_CREDIT -> 255 : DEPTH + (fault == EXTRA_CREDIT))
#define PIECE(number, first) (1 + launch * 32 + (number) - (first))
#define has_room(taken) (sent - taken < credit)
#define is_posted(post) (post % FLAGS == flag_for(received))

/*
 * A piece is signalled as soon as it has moved, which is the worst order. A gate ends as a parked lane does, and the
 * launch after it resumes the lane.
 */
proctype serve_lane(byte rank)
{
    byte launch, sent, received, first_sent, first_received;

    do
    :: atomic {
        sent < first_sent + pieces &&
            (has_room(landed[TAKEN(next)]) || in_flight[TAKEN(next)] && has_room(in_flight[TAKEN(next)])) ->
        if :: !has_room(landed[TAKEN(next)]) -> land(TAKEN(next)) :: else fi;
        write_slot(SLOT(rank, sent), PIECE(sent, first_sent), 1 << next, rank);
        if :: fault != NO_FENCE -> fence(rank, BLOCK_WORDS) :: else fi;
        store(POST(rank, sent), FLAGS + flag_for(sent));
        sent++
    }
    :: d_step {
        received < first_received + pieces &&
            (is_posted(landed[POST(before, received)]) ||
             in_flight[POST(before, received)] && is_posted(in_flight[POST(before, received)])) ->
        if :: !is_posted(landed[POST(before, received)]) -> land(POST(before, received)) :: else fi;
        read_slot(SLOT(before, received), PIECE(received, first_received), rank);
        received++;
        store(TAKEN(rank), received)
    }
    :: atomic {
        parks ->
        parks--;
        fence(rank, BLOCK_WORDS);
        if :: fault == FORGETS_START -> first_sent = sent; first_received = received :: else fi
    }
    :: atomic {
        sent == first_sent + pieces && received == first_received + pieces ->
        fence(rank, BLOCK_WORDS);
        first_sent = sent;
        first_received = received;
        launch++;
        if :: launch == launches -> break :: else fi
    }
    od
}

init
{
    byte rank;

    atomic {
        SETTING(fault, "FAULT");
        SETTING(launches, "CALLS");
        SETTING(pieces, "PIECES");
        SETTING(parks, "PARKS");
        EACH(rank, RANKS) { run serve_lane(rank) }
    }
}
