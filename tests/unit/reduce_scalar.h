/* What the reductions must give, one element at a time, in code that shares nothing with them. Elements are raw bits.
 */
#ifndef FOLD_UNIT_REDUCE_SCALAR_H
#define FOLD_UNIT_REDUCE_SCALAR_H

#include <stdbool.h>
#include <stdint.h>

#include "collectives/call/types.h"

uint64_t scalar_get(gpucoll_type_t type, const void *array, size_t index);
void scalar_put(gpucoll_type_t type, void *array, size_t index, uint64_t bits);

/* The element of a float type that is nearest to `value`. */
uint64_t scalar_from_double(gpucoll_type_t type, double value);

uint64_t scalar_fold(gpucoll_type_t type, gpucoll_op_t op, const uint64_t *elements, int count);
uint64_t scalar_convert(gpucoll_type_t to, gpucoll_type_t from, uint64_t bits, int divisor);

/* The same bits, or two NaNs. */
bool scalar_same(gpucoll_type_t type, uint64_t a, uint64_t b);

#endif
