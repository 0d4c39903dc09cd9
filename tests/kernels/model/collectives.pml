/*
 * Headers, packets and steps, as collectives/backends/peer/peer.h describes them. Each process is one lane of one rank,
 * and every sequence of calls is tried. RANKS (2 or 3), LANES, STAGES and LAG come from the command line.
 */
#define FLAGS 8       /* stands for 2^32 */
#define CLEAN_EVERY 4 /* and this for 2^30 */
#define FIRST_CALL (2 * FLAGS - 4) /* its flag is -4. A word holds the whole number, as its data and its flag. */

/* The words that one block writes on one rank. All but the last have two halves. */
#define SIGNATURE 0
#define ADDRESS 2
#define PACKET 4
#define STEPS 6
#define BLOCK_WORDS (RANKS * 7)
#define WORDS (RANKS * LANES * BLOCK_WORDS)
#define WORD(from, lane, to, which) (((from) * LANES + (lane)) * BLOCK_WORDS + (to) * 7 + (which))

/* A rank's scratch, and then its registered buffer. */
#define SCRATCH (LANES * STAGES * 2 * RANKS)
#define RANK_SLOTS (SCRATCH + LANES * RANKS)
#define SLOTS (RANKS * RANK_SLOTS)
#define RESULT(from, to) ((to) * RANK_SLOTS + SCRATCH + lane * RANKS + (from))

#include "memory.pml"

#define GATE 0 /* or a barrier: headers alone */
#define PACKETS 1
#define DIRECT 2
#define ONE_SHOT 3
#define TWO_SHOT 4

#define NO_FENCE 1
#define ONE_HALF 2
#define FEWER_STAGES 3
#define NO_CLEANING 4
#define NO_HEADER_CLEANING 5
#define NO_RESET 6
#define NO_HEADER_WAIT 7
#define NO_DIRECT_WAIT 8
#define REPEATS_WORK 9

byte fault, call_count, last_protocol, parks;

typedef call_plan {
    unsigned protocol : 3;
    bool is_chosen, has_root, shares_slots;
    byte pieces
};
call_plan plans[4]; /* by call, in turn */
byte calls[RANKS];  /* that have ended */
byte lanes_done[RANKS];
bool is_running[RANKS];

#define me (rank * LANES + lane)
#define call (FIRST_CALL + calls[rank])
#define plan plans[calls[rank] % 4]
#define half (fault == ONE_HALF -> 0 : call % 2)
#define others ((1 << RANKS) - 1 - (1 << rank))
#define sends(from) (!plan.has_root || (from) == 0)
#define last_step (plan.pieces + (plan.protocol == TWO_SHOT -> 2 * LAG : LAG) - 1)
#define waits (step < last_step && (plan.pieces == 1 -> step % 2 : step > 0))

/* As slot_of() and plan_steps() lay them out, so that the slots of different calls overlap. */
#define stages (fault == FEWER_STAGES -> STAGES - 1 : STAGES)
#define is_shared(shot) (plan.shares_slots && (shot == 2 || plan.protocol == ONE_SHOT))
#define rows(shot) (is_shared(shot) || plan.has_root -> 1 : RANKS)
#define stage_rows (rows(1) + (plan.protocol == TWO_SHOT -> rows(2) : 0))
#define SLOT(shot, number, from, to) \
    ((is_shared(shot) -> from : to) * RANK_SLOTS + (lane * STAGES + (number) % stages) * stage_rows + \
     (shot == 2 -> RANKS : 0) + (rows(shot) == 1 -> 0 : from))
#define PIECE(shot, number) (calls[rank] % 4 * 64 + shot * 16 + (number))

hidden byte other, at; /* only within a d_step */

inline choose_call()
{
    if
    :: plan.protocol = GATE
    :: plan.protocol = PACKETS
    :: plan.protocol = DIRECT; plan.pieces = 1
    :: last_protocol >= ONE_SHOT -> plan.protocol = ONE_SHOT
    :: last_protocol >= TWO_SHOT -> plan.protocol = TWO_SHOT
    fi;
    if
    :: plan.protocol == PACKETS || plan.protocol == ONE_SHOT -> plan.has_root = true
    :: true
    fi;
    if
    :: plan.protocol >= ONE_SHOT ->
        if :: plan.pieces = 1 :: plan.pieces = STAGES + 1 fi;
        if :: plan.shares_slots = true :: true fi
    :: else
    fi;
    plan.is_chosen = true
}

inline send_to_all(which, value)
{
    d_step {
        EACH(other, RANKS) {
            if :: other != rank -> store(WORD(rank, lane, other, which), value) :: else fi
        };
        skip
    }
}

/* A word with the right flag must have this call's data. One that is overwritten too early leaves a deadlock. */
inline await_packet(word)
{
    do
    :: in_flight[word] -> land(word)
    :: landed[word] % FLAGS == call % FLAGS -> break
    od;
    assert(landed[word] == call)
}

inline receive_all()
{
    EACH(peer, RANKS) {
        if
        :: peer != rank && plan.protocol == PACKETS && sends(peer) ->
            await_packet(WORD(peer, lane, rank, PACKET + half))
        :: else
        fi;
        if
        :: peer != rank && (fault != NO_HEADER_WAIT || plan.protocol < ONE_SHOT) ->
            await_packet(WORD(peer, 0, rank, SIGNATURE + half))
        :: else
        fi;
        if
        :: peer != rank && plan.protocol == DIRECT -> await_packet(WORD(peer, 0, rank, ADDRESS + half))
        :: else
        fi
    };
    peer = 0
}

inline push(shot, number)
{
    if
    :: is_shared(shot) && sends(rank) ->
        at = SLOT(shot, number, rank, rank);
        write_slot(at, PIECE(shot, number), others, me)
    :: else ->
        EACH(other, RANKS) {
            at = SLOT(shot, number, rank, other);
            if :: other != rank && sends(rank) -> write_slot(at, PIECE(shot, number), 1 << other, me) :: else fi
        }
    fi
}

inline pull(shot, number)
{
    EACH(other, RANKS) {
        at = SLOT(shot, number, other, rank);
        if :: other != rank && sends(other) -> read_slot(at, PIECE(shot, number), rank) :: else fi
    }
}

#define has_piece(lag) (step >= (lag) && step - (lag) < plan.pieces)

inline work()
{
    if :: has_piece(0) -> push(1, step) :: else fi;
    if :: has_piece(LAG) -> pull(1, step - LAG) :: else fi;
    if :: has_piece(LAG) && plan.protocol == TWO_SHOT -> push(2, step - LAG) :: else fi;
    if :: has_piece(2 * LAG) && plan.protocol == TWO_SHOT -> pull(2, step - 2 * LAG) :: else fi
}

/* A rank's buffers may be touched only while its kernel runs, and hold the result when that ends. */
inline work_directly()
{
    EACH(other, RANKS) {
        if
        :: other != rank && step == 0 ->
            assert(is_running[other] && calls[other] == calls[rank]);
            write_slot(RESULT(rank, other), PIECE(1, 0), 1 << other, me)
        :: other != rank && step == last_step -> read_slot(RESULT(other, rank), PIECE(1, 0), rank)
        :: else
        fi
    }
}

#define STEPS_OF(onward) WORD((rank + (onward)) % RANKS, lane, rank, STEPS)
#define may_show(word) (landed[word] >= step || in_flight[word] >= step)

inline await_steps()
{
    may_show(STEPS_OF(1)) && may_show(STEPS_OF(RANKS - 1));
    if :: landed[STEPS_OF(1)] < step -> land(STEPS_OF(1)) :: else fi;
    if :: landed[STEPS_OF(RANKS - 1)] < step -> land(STEPS_OF(RANKS - 1)) :: else fi
}

inline reset_steps()
{
    EACH(peer, RANKS) {
        if :: fault != NO_RESET -> store_at_home(WORD(peer, lane, rank, STEPS), 0) :: else fi
    };
    peer = 0
}

/* It leaves the flag, and no data. */
inline clean(which, of_lane)
{
    EACH(peer, RANKS) {
        if :: peer != rank -> store_at_home(WORD(peer, of_lane, rank, which + half), call % FLAGS) :: else fi
    };
    peer = 0
}

inline end_kernel()
{
    EACH(step, LANES) {
        if
        :: (call | 1) % CLEAN_EVERY == CLEAN_EVERY - 1 && fault != NO_CLEANING ->
            clean(PACKET, step);
            if :: step == 0 && fault != NO_HEADER_CLEANING -> clean(ADDRESS, 0) :: else fi
        :: else
        fi;
        fence(rank * LANES + step, BLOCK_WORDS)
    };
    step = 0;
    d_step {
        at = 0;
        EACH(other, RANKS) { at = at + (calls[other] > calls[rank]) };
        if
        :: at == RANKS - 1 ->
            plan.is_chosen = false; plan.protocol = 0; plan.has_root = false; plan.shares_slots = false; plan.pieces = 0
        :: else
        fi;
        calls[rank]++;
        lanes_done[rank] = 0;
        is_running[rank] = false
    }
}

/*
 * The signaller runs beside the workers. Its worst order is to signal before their step and to wait after it.
 * A lane that is resumed sends its packets and reads the headers again, and has only its wait left.
 */
proctype serve_lane(byte rank, lane)
{
    byte step, peer;
    bool resumes;

begin:
    atomic {
        !(lanes_done[rank] & 1 << lane);
        if :: calls[rank] == call_count -> goto finished :: else fi;
        if :: !plan.is_chosen -> choose_call() :: else fi;
        is_running[rank] = true;
        if :: lane == 0 && plan.protocol == DIRECT -> send_to_all(ADDRESS + half, call) :: else fi;
        if :: lane == 0 -> send_to_all(SIGNATURE + half, call) :: else fi;
turn:
        if :: plan.protocol == PACKETS && sends(rank) -> send_to_all(PACKET + half, call) :: else fi
    };
    atomic {
        if :: parks && plan.protocol == PACKETS -> parks--; goto turn :: true fi;
        receive_all();
        if :: plan.protocol < DIRECT -> goto done :: else fi
    };
next_step:
    atomic {
        if
        :: resumes && fault != REPEATS_WORK
        :: else -> d_step { if :: plan.protocol == DIRECT -> work_directly() :: else -> work() fi; skip }
        fi;
        resumes = false;
        if :: parks && waits -> parks--; resumes = true; goto turn :: true fi;
        if :: waits && (fault != NO_DIRECT_WAIT || plan.protocol != DIRECT) -> await_steps() :: else fi;
        if :: step == last_step -> reset_steps(); step = 0; goto done :: else -> step++ fi;
        if :: waits && fault != NO_FENCE -> fence(me, BLOCK_WORDS) :: else fi;
        if :: waits -> send_to_all(STEPS, step) :: else -> goto next_step fi
    };
    goto next_step;
    atomic {
        skip;
done:
        lanes_done[rank] = lanes_done[rank] | 1 << lane;
        if :: lanes_done[rank] == (1 << LANES) - 1 -> end_kernel() :: else fi
    };
    goto begin;
finished:
    skip
}

init
{
    byte block;

    atomic {
        SETTING(fault, "FAULT");
        SETTING(call_count, "CALLS");
        SETTING(last_protocol, "LAST_PROTOCOL");
        SETTING(parks, "PARKS");
        EACH(block, RANKS * LANES) { run serve_lane(block / LANES, block % LANES) }
    }
}
