/*
 * Times a communicator's device calls for the profile, on the GPU.
 *
 * A plain call lies between two events. Each holds up its stream for some microseconds, so a call that is one kernel of
 * ours writes the GPU's clock to pinned memory instead. A graph replays out of our sight, so a captured call lies
 * between two kernels that write that clock into a ring. Every function here needs the context to be current.
 *
 * The program may reset its GPU as soon as its calls have ended, and a CUDA call that meets the reset crashes. So the
 * calling thread reads the events now and then, and the thread of device_monitor.h mostly reads only pinned memory.
 */
#ifndef GC_CORE_DEVICE_TIMER_H
#define GC_CORE_DEVICE_TIMER_H

#include "collectives/core/call_span.h"

enum { GC_DEVICE_TIMER_TICK_NS = 20000000 };

struct gc_stream_order;
struct gc_device_timer;

gpucoll_status_t gc_device_timer_open(struct gc_stream_order *order, struct gc_timer *timer,
                                      struct gc_device_timer **result);

/* Once the route has its engine, and before any submission. */
void gc_device_timer_start(struct gc_device_timer *self);

/* NULL is fine. */
void gc_device_timer_close(struct gc_device_timer *self);

/* Before `call` goes into its stream. Several that are one submission are timed together, as the first. */
gpucoll_status_t gc_device_timer_begin(struct gc_device_timer *self, const struct gc_call *call, gc_site site);

/* After the calls of submission `number`, and before its own event. */
gpucoll_status_t gc_device_timer_end(struct gc_device_timer *self, uint64_t number, gc_CUstream stream);

/* After the calls that have been captured together. */
gpucoll_status_t gc_device_timer_end_capture(struct gc_device_timer *self, gc_CUstream stream);

/* Record the calls that have begun or ended since the last time. Without `may_call_cuda`, it needs no context. */
void gc_device_timer_read(struct gc_device_timer *self, bool may_call_cuda);

/* Whether a graph is in one of our calls while the clock needs a reading. The GPU is then in no danger of a reset. */
bool gc_device_timer_wants_reading(struct gc_device_timer *self);

/* There will be no more reads. */
void gc_device_timer_stop(struct gc_device_timer *self);

#endif
