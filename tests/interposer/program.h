/* A plain MPI program, which knows nothing of gpucoll. Its cases check results; the scripts check who served them. */
#ifndef INTERPOSER_PROGRAM_H
#define INTERPOSER_PROGRAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))

/* Ints in a block: small, too small to be negotiated with up to 3 ranks, and large enough. */
enum { FEW = 5, SOME = 17000, MANY = 70001 };

enum { RANKS_MAX = 4 };

extern int rank, ranks;

_Noreturn void give_up(const char *what, const char *file, int line);

/* Zeroed. */
void *allocate(size_t bytes) __attribute__((returns_nonnull));

/* Element `i` of the input of rank `from`. */
static inline int input(int from, int i)
{
    return 1 + 1000 * from + i % 997;
}

static inline int total(int i)
{
    return ranks * (1 + i % 997) + 500 * ranks * (ranks - 1);
}

/* A user's operation that adds ints. */
MPI_Op create_sum(void);

/* A type of `count` ints with a gap of one int after each. */
MPI_Datatype create_spaced(int count);

MPI_Comm copy_of_world(void);

/* Whether the case "cuda" has run, after which other cases put their buffers on the device. */
bool has_cuda(void);

struct buffer {
    int *at, *host; /* the same, unless it is on the device */
    size_t bytes;
};

/* It holds this rank's input, from element `first` on. */
struct buffer create(int count, int first, bool on_device);
void fill(const struct buffer *buffer, const void *data);
const int *look_at(const struct buffer *buffer);
void destroy(const struct buffer *buffer);

/* One way to make a call. The root is rank 1 in place, and otherwise rank 0. */
struct trial {
    int count;
    MPI_Op op; /* a sum; with a user's, only the reductions are tried */
    bool in_place;
    bool gaps; /* between rank 1's ints; only the copies are tried */
    bool send_on_device, recv_on_device;
};

/* Check every collective that has a buffer against the MPI library's. */
void try_all(const struct trial *trial);

void case_reductions(void);
void case_collectives(void);
void case_spellings(void);
void case_layouts(void);
void case_large_gather(void);
void case_short_counts(void);

void case_left_to_mpi(void);
void case_errors(void);
void case_mismatch(void);
void case_progress(void);
void case_buffered_sends(void);
void case_communicators(void);
void case_threads(void);
void case_finalize(void);

void case_device(void);
void case_cuda(void);
void case_rare_device_calls(void);
void case_send_and_broadcast(void);

void case_refusals(void);
void case_fatal_refusal(void);
void case_queries(void);

void case_nans(void);
void case_rank_order(void);
void case_same_bits(void);
void case_across(void);
void case_modes(void);
void case_trap(void);

void case_pending_idup(void);
void case_creating_thread(void);

void case_other_op(void);
void case_other_count(void);
void case_other_layout(void);
void case_negotiation_or_call(void);
void case_other_gather(void);
void case_early_end(void);
void case_late(void);

#endif
