/* How many ranks each host gets, from the options, the hosts' counts and their facts. */
#ifndef GC_JOB_LAYOUT_H
#define GC_JOB_LAYOUT_H

#include "launcher/job/spec.h"

/* Apply --nodes and --ppn, and count the slots that the scheduler's GPUs give. */
gpucoll_status_t gc_layout_prepare(struct gc_options *options);

/* Whether the layout depends on what only the hosts themselves can tell. */
bool gc_layout_needs_facts(const struct gc_options *options);

/* Share out the ranks. The hosts must have their facts if those are needed. */
gpucoll_status_t gc_layout_fill(struct gc_options *options);

/* Tell the user if the allocation has fewer CPUs than ranks on some host. */
void gc_layout_warn_of_crowding(const struct gc_hosts *hosts);

/* The same if a host is known to have no GPU while another has, as the launch node of an allocation may. */
void gc_layout_warn_of_missing_gpus(const struct gc_hosts *hosts);

#endif
