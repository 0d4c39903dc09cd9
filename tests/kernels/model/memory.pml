/*
 * The memory that the models share. A store to another rank is in flight until it lands, which it does at any time and
 * in any order with stores to other addresses. Only a fence in its block, or the end of its kernel, makes it land.
 * Loads are not reordered: the kernels' acquires are left to the check of the PTX.
 *
 * The including model defines WORDS and SLOTS.
 */

/* A number from the environment, so that one verifier serves many runs. */
#define SETTING(variable, name) c_code { now.variable = atoi(getenv(name)); }

#define EACH(i, count) for (i : 0 .. (count) - 1)

hidden byte cell; /* only within a d_step */

/* Words are polled, and each has one writer besides its owner. No store to another rank is of 0. */
byte landed[WORDS], in_flight[WORDS];

inline land(word)
{
    landed[word] = (in_flight[word] -> in_flight[word] : landed[word]);
    in_flight[word] = 0
}

/* Stores to one address stay in order. */
inline store(word, value)
{
    land(word);
    in_flight[word] = value
}

/* The owner's own store, which one in flight may precede or follow. */
inline store_at_home(word, value)
{
    if
    :: in_flight[word] -> land(word)
    :: true
    fi;
    landed[word] = value
}

/*
 * Slots are read with no check, so the worst landing counts: a piece destroys the last one as soon as it is stored, and
 * cannot be read before its writer's fence.
 */
typedef slot_state {
    byte piece;
    unsigned readers : 3; /* a bit for each rank that has yet to read it */
    unsigned writer : 5   /* while it is in flight, its block's number plus one */
};
slot_state slots[SLOTS];

inline write_slot(slot, what, ranks, block)
{
    assert(slots[slot].readers == 0);
    slots[slot].piece = what;
    slots[slot].readers = ranks;
    slots[slot].writer = block + 1
}

inline read_slot(slot, what, reader)
{
    assert(slots[slot].piece == what && slots[slot].readers & 1 << reader && !slots[slot].writer);
    slots[slot].readers = slots[slot].readers & ~(1 << reader);
    slots[slot].piece = (slots[slot].readers -> what : 0)
}

/* Each block writes `count` words that lie together. */
inline fence(block, count)
{
    d_step {
        EACH(cell, count) { land((block) * count + cell) };
        EACH(cell, SLOTS) { slots[cell].writer = (slots[cell].writer == block + 1 -> 0 : slots[cell].writer) };
        skip
    }
}
