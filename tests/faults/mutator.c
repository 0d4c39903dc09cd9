/* Runs a fuzz target on spoilt copies of its seeds, the same ones each time. */
#include <string.h>

#include "tests/faults/fuzz.h"

enum { MUTATIONS_MAX = 6, NEAR_THE_START = 160 };

static size_t below(size_t limit)
{
    static unsigned state = 1;

    return (size_t)rand_r(&state) % limit;
}

static size_t mutate(uint8_t *bytes, size_t size)
{
    static uint8_t other[FUZZ_INPUT_MAX];
    const size_t other_size = fuzz_seed((unsigned)below(1000), other);
    const size_t at = below((below(2) && size > NEAR_THE_START ? NEAR_THE_START : size) + 1);
    const size_t from = below(2) ? 0 : below(other_size), length = from ? 1 + below(other_size - from) : other_size;

    switch (below(5)) {
    case 0:
        return at;
    case 1:
        if (size + length >= FUZZ_INPUT_MAX)
            return size;
        memmove(bytes + at + length, bytes + at, size - at);
        memcpy(bytes + at, other + from, length);
        return size + length;
    case 2:
        bytes[at] = other[from];
        return size;
    default:
        bytes[at] = (uint8_t)below(below(2) ? 4 : 256);
        return size;
    }
}

int main(void)
{
    static uint8_t bytes[FUZZ_INPUT_MAX];

    for (int run = 0; run < fuzz_runs; run++) {
        size_t size = fuzz_seed((unsigned)run, bytes);
        uint8_t *exact; /* so that a sanitizer sees a read past the end */

        for (size_t left = below(MUTATIONS_MAX + 1); left > 0; left--)
            size = mutate(bytes, size);
        exact = malloc(size + !size);
        REQUIRE(exact);
        LLVMFuzzerTestOneInput(memcpy(exact, bytes, size), size);
        free(exact);
    }
    printf("%d inputs\n", fuzz_runs);
    return 0;
}
