/*
 * The inputs of a call, and the results that they must give, by plain scalar code.
 *
 * The floats are small whole numbers, chosen so that every order of combining gives the same result in every type.
 * Only an average may be rounded. Inputs repeat after PERIOD elements, which lets large buffers be checked quickly.
 */
#ifndef CLIENT_VALUES_H
#define CLIENT_VALUES_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/nccl/api.h"

/* A prime, so that no piece that is misplaced by a power of two looks right. */
enum { PERIOD = 1021 };
/* Beside NCCL's own operations. */
enum { PREMUL_HOST = ncclAvg + 1, PREMUL_DEVICE };

/* Room for one of any type. */
union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int64_t i64;
    float f32;
    double f64;
};

struct values {
    int type, op;
    int ranks;
    unsigned seed;
};

size_t type_size(int type);
const char *type_name(int type);

void write_input(const struct values *values, int rank, size_t index, void *element);
/* Each rank has its own. One on the device changes with the seed. */
void write_scalar(const struct values *values, int rank, void *element);
bool is_reduction(const struct values *values, size_t index, const void *element);

#endif
