/*
 * Parking and resuming, as end_turn() does them. The blocks of all ranks compete for a few multiprocessors, and start in
 * any order. A lane takes steps, and after each waits for the same lane of every rank. The first call may be a gate, of
 * one block. A rank may stay away, and then the others are aborted. RANKS and LANES come from the command line.
 */
#define STEPS 2

/* Each block writes the step at which it has parked its lane, plus one, for the first block to read. */
#define WORDS (RANKS * LANES)
#define SLOTS 1
#define LANE(rank, lane) ((rank) * LANES + (lane))

#include "memory.pml"

#define NO_FENCE 1
#define NO_PARKING 2
#define NO_RESET 3
#define IGNORES_ABORT 4

#define RUNNING 0
#define DONE 1
#define PARKED 2

byte fault, call_count, multiprocessors;
byte progress[WORDS], steps[WORDS]; /* steps in all calls, which stand for the protocols' flags */
byte calls[RANKS], blocks_left[RANKS];
bool has_gate, has_absent_rank, is_aborted, is_poisoned[RANKS];

#define lane_count (has_gate && calls[rank] == 0 -> 1 : LANES)
#define first_step(lane) (STEPS * (calls[rank] - (has_gate && lane > 0 && calls[rank] > 0)))
#define is_level(lane, onward) (steps[LANE((rank + onward) % RANKS, lane)] >= steps[LANE(rank, lane)])
#define all_have_come(lane) (is_level(lane, 1) && is_level(lane, 2))
#define is(lane, state) (lane < lane_count && progress[LANE(rank, lane)] == state)
#define any_is(state) (is(0, state) || is(1, state) || is(2, state))

/* Going round the parked lanes until one can move is the same as waiting until one can. */
#define can_resume(lane) (is(lane, PARKED) && all_have_come(lane))

inline take_turn()
{
    do
    :: atomic {
        (step == 0 || all_have_come(lane)) ->
        assert(steps[LANE(rank, lane)] == first_step(lane) + step);
        if
        :: step == STEPS -> progress[LANE(rank, lane)] = DONE; step = 0; break
        :: else -> step++; steps[LANE(rank, lane)]++
        fi
    }
    :: atomic {
        step > 0 && !all_have_come(lane) && fault != NO_PARKING ->
        store(LANE(rank, lane), step + 1);
        if :: fault != NO_FENCE -> fence(LANE(rank, lane), 1) :: else fi;
        progress[LANE(rank, lane)] = PARKED;
        step = 0;
        break
    }
    od
}

inline end_call()
{
    EACH(lane, lane_count) {
        assert(steps[LANE(rank, lane)] == first_step(lane) + STEPS);
        progress[LANE(rank, lane)] = (fault == NO_RESET -> DONE : RUNNING)
    }
}

proctype run_block(byte rank, block)
{
    byte lane, step;

end_idle:
    atomic {
        blocks_left[rank] & 1 << block && multiprocessors > 0 ->
        multiprocessors--;
        lane = block;
        if :: is_poisoned[rank] -> goto leave :: else fi
    };
turn:
    take_turn();
    atomic {
        if
        :: block > 0
        :: block == 0 && !any_is(RUNNING) && !any_is(PARKED) -> end_call()
        :: block == 0 && any_is(PARKED) && is_aborted && fault != IGNORES_ABORT -> is_poisoned[rank] = true
        :: block == 0 && (can_resume(0) || can_resume(1) || can_resume(2)) ->
            if :: can_resume(0) -> lane = 0 :: can_resume(1) -> lane = 1 :: can_resume(2) -> lane = 2 fi;
            assert(!in_flight[LANE(rank, lane)]);
            step = landed[LANE(rank, lane)] - 1;
            landed[LANE(rank, lane)] = 0;
            goto turn
        fi;
leave:
        lane = 0;
        multiprocessors++;
        blocks_left[rank] = blocks_left[rank] & ~(1 << block);
        if
        :: !blocks_left[rank] -> calls[rank]++; blocks_left[rank] = (calls[rank] < call_count -> (1 << LANES) - 1 : 0)
        :: else
        fi
    };
    goto end_idle
}

init
{
    byte block;

    atomic {
        SETTING(fault, "FAULT");
        SETTING(call_count, "CALLS");
        SETTING(multiprocessors, "MULTIPROCESSORS");
        if :: has_gate = true :: true fi;
        if :: has_absent_rank = true :: true fi;
        EACH(block, RANKS - has_absent_rank) { blocks_left[block] = (has_gate -> 1 : (1 << LANES) - 1) };
        EACH(block, RANKS * LANES) { run run_block(block / LANES, block % LANES) }
    };
    is_aborted = has_absent_rank;
    timeout;
    EACH(block, RANKS) { assert(!blocks_left[block]) }
}
