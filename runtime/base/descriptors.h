/*
 * Keeps our descriptors off the numbers of standard streams that the program has closed. Its output would land in them,
 * it may count on getting those numbers back, and libuv aborts when it has to close one.
 */
#ifndef GC_BASE_DESCRIPTORS_H
#define GC_BASE_DESCRIPTORS_H

/* Between these, no new descriptor gets such a number, whichever library opens it. They nest, from any thread. */
void gc_descriptors_reserve(void);
void gc_descriptors_release(void);

/* Move `fd` if it has such a number. Returns its new one, or -1 with errno set if it has failed or was -1. */
int gc_descriptor_lift(int fd);

#endif
