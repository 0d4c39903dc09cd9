/* What recorder.c keeps, as uplink.c takes it. Private to this folder. */
#ifndef GC_PROFILE_RECORDS_H
#define GC_PROFILE_RECORDS_H

#include "runtime/profile/wire.h"

/* False if memory has run out. */
bool gc_records_open(void);

/* In a child of fork(). */
void gc_records_forget(void);

/*
 * Each of these fills `message` with the next of what has not been sent, and returns false if there is none. Ask in
 * this order, and for events and open calls only what was there before the declarations were asked for.
 */
bool gc_records_take_comm(struct gc_wire_message *message);
bool gc_records_take_tally(struct gc_wire_message *message);

/* `*next` starts at 0. */
bool gc_records_take_totals(struct gc_wire_message *message, uint32_t *next);

/* Of those that come before number `limit`. */
bool gc_records_take_events(struct gc_wire_message *message, uint64_t limit);

/* Fill in the open calls, `complete_to` and `lost`, and return the number of the next event to be recorded. */
uint64_t gc_records_mark(struct gc_wire_message *open_calls, struct gc_round_end *end);

#endif
