/* Sees libgpucoll allocate, open or load something, and is blind to the same calls from MPI, CUDA and the suite. */
#ifndef SUITE_SPY_H
#define SUITE_SPY_H

void spy_start(void);
/* The name of such a function that the library has called since spy_start(), or NULL. */
const char *spy_stop(void);

#endif
