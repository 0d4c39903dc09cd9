/* What this process holds, to show that it gives everything back. */
#ifndef ROBUSTNESS_HOLDINGS_H
#define ROBUSTNESS_HOLDINGS_H

struct holdings {
    long descriptors, threads, events;
    long segments; /* mappings of the library's shared memory */
    long driver;   /* bytes of the mock's device and pinned memory */
    long heap;     /* bytes, MPI's too; 0 under ASan */
};

struct holdings holdings_now(void);

/* Fail unless all but the heap is back to `before`. A thread that has been joined may take a moment to go. */
void holdings_check(struct holdings before);

#endif
