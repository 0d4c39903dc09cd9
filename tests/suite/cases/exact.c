/* Exact sums and dot products, against rational arithmetic. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/rational.h"
#include "tests/suite/suite.h"
#include "tests/suite/terms.h"

enum { GUARD = 0x5a, SLACK = 16 /* bytes after the results */ };
enum way { PLAIN, WITH_REQUEST, IN_GROUP, IN_PLACE, IN_GRAPH, WAYS };

/* A field of complex numbers is two series. */
struct sums {
    struct term_kind kind;
    size_t parts, fields, count; /* of all ranks together */
    struct term *terms;          /* `count` for each series */
    uint64_t *expected;
};

/* This rank's part of them. */
struct share {
    const struct sums *sums;
    enum space space;
    size_t count;
    char *memory, *x, *y, *results;
};

static size_t series_of(const struct sums *sums)
{
    return sums->fields * sums->parts;
}

static struct sums sums_open(struct term_kind kind, size_t parts, size_t fields, size_t count)
{
    return (struct sums){kind,
                         parts,
                         fields,
                         count,
                         allocate(fields * parts * count * sizeof(struct term) + 1),
                         allocate(fields * parts * sizeof(uint64_t) + 1)};
}

static void sums_close(const struct sums *sums)
{
    free(sums->terms);
    free(sums->expected);
}

static struct sums draw_sums(uint64_t *random)
{
    const struct term_kind kind = {terms_random(random, 3) ? 8 : 4, terms_random(random, 2)};
    const size_t parts = kind.is_dot ? 1 : 1 + terms_random(random, 2), fields = 1 + terms_random(random, 3);
    const struct sums sums =
        sums_open(kind, parts, fields, terms_random(random, terms_random(random, 8) ? 300 : 20000));

    for (size_t i = 0; i < series_of(&sums); i++) {
        terms_draw(sums.terms + i * sums.count, sums.count, kind, random);
        sums.expected[i] = terms_sum(sums.terms + i * sums.count, sums.count, kind.size);
    }
    return sums;
}

static char *memory_open(enum space space, size_t bytes)
{
    void *memory = NULL;

    if (space == HOST)
        return allocate(bytes);
    CU(cuMemAlloc, &memory, bytes);
    return memory;
}

static void memory_close(enum space space, void *memory)
{
    if (space == HOST)
        free(memory);
    else
        CU(cuMemFree, memory);
}

static void copy(enum space space, void *to, const void *from, size_t bytes)
{
    if (space == HOST)
        memcpy(to, from, bytes);
    else if (bytes > 0)
        gpu_copy(to, from, bytes);
}

/* The buffers are aligned only to a float. */
static struct share share_open(const struct sums *sums, enum space space, size_t count)
{
    const size_t size = sums->kind.size, bytes = series_of(sums) * count * size;
    char *memory = memory_open(space, size + 2 * bytes + series_of(sums) * size + SLACK);

    return (struct share){sums, space, count, memory, memory + size, memory + size + bytes, memory + size + 2 * bytes};
}

static void share_write(const struct share *share, size_t first)
{
    const struct sums *sums = share->sums;
    const size_t size = sums->kind.size, floats = series_of(sums) * share->count;
    const size_t bytes = (2 * floats + series_of(sums)) * size + SLACK;
    char *image = memset(allocate(bytes), GUARD, bytes);

    for (size_t i = 0; i < floats; i++) {
        const size_t element = i / sums->parts, series = element / share->count * sums->parts + i % sums->parts;
        const struct term *term = &sums->terms[series * sums->count + first + element % share->count];

        terms_store(image, i, size, term->x);
        terms_store(image, floats + i, size, term->y);
    }
    copy(share->space, share->x, image, bytes);
    free(image);
}

static void share_check(const struct share *share, const char *results, const char *what, uint64_t number)
{
    const struct sums *sums = share->sums;
    const size_t bytes = series_of(sums) * sums->kind.size;
    char *found = allocate(bytes + SLACK);

    copy(share->space, found, results, bytes);
    copy(share->space, found + bytes, share->results + bytes, SLACK);
    for (size_t i = 0; i < series_of(sums); i++)
        if (terms_load(found, i, sums->kind.size) != sums->expected[i])
            FAIL("%s %" PRIu64 ": result %zu is %#" PRIx64 ", not %#" PRIx64, what, number, i,
                 terms_load(found, i, sums->kind.size), sums->expected[i]);
    for (size_t i = 0; i < SLACK; i++)
        CHECK(found[bytes + i] == GUARD);
    free(found);
}

static gpucoll_status_t start(const struct share *share, gpucoll_comm_t comm, void *results, gpucoll_request_t *request)
{
    static const gpucoll_type_t types[2][2] = {{GPUCOLL_FLOAT32, GPUCOLL_FLOAT64},
                                               {GPUCOLL_COMPLEX64, GPUCOLL_COMPLEX128}};
    const struct sums *sums = share->sums;
    const gpucoll_type_t type = types[sums->parts == 2][sums->kind.size == 8];
    const char *x = share->count ? share->x : NULL, *y = share->count ? share->y : NULL;
    gpucoll_stream_t stream = stream_of(share->space);

    return sums->kind.is_dot ? gpucoll_exact_dot(x, y, share->count, sums->fields, results, type, comm, stream, request)
                             : gpucoll_exact_sum(x, share->count, sums->fields, results, type, comm, stream, request);
}

static bool can_capture(const struct group *group, enum space space)
{
    return space == DEVICE && !refuses_capture(group) && gpucoll_comm_prepare(group->comm) == GPUCOLL_OK;
}

static void *capture(const struct share *share, gpucoll_comm_t comm)
{
    void *graph, *executable;

    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    OK(start(share, comm, share->results, NULL));
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    return executable;
}

/* The calls of a group share their scratch, and have others between them. */
static void start_in_group(const struct share *share, gpucoll_comm_t comm, gpucoll_request_t *request)
{
    gpucoll_stream_t stream = stream_of(share->space);

    OK(gpucoll_group_start(comm));
    OK(gpucoll_barrier(comm, stream, NULL));
    OK(gpucoll_exact_sum(NULL, 0, 0, NULL, GPUCOLL_FLOAT64, comm, stream, NULL));
    OK(start(share, comm, share->results, NULL));
    OK(gpucoll_barrier(comm, stream, NULL));
    OK(gpucoll_group_end(comm, request));
}

/* Returns where the results are. */
static const char *run(const struct share *share, const struct group *group, enum way way)
{
    char *results = way == IN_PLACE ? share->x : share->results;
    gpucoll_request_t request = NULL;
    void *graph = way == IN_GRAPH && can_capture(group, share->space) ? capture(share, group->comm) : NULL;

    for (int launch = 0; graph && launch < 2; launch++)
        CU(cuGraphLaunch, graph, gpu.stream);
    if (way == IN_GROUP)
        start_in_group(share, group->comm, &request);
    else if (!graph)
        OK(start(share, group->comm, results, way == WITH_REQUEST ? &request : NULL));
    OK(request ? gpucoll_wait(&request) : gpucoll_sync(group->comm, stream_of(share->space)));
    if (graph)
        CU(cuGraphExecDestroy, graph);
    return results;
}

/* Shuffle the terms, cut them into a share for each rank, of which some are empty, and check their sums. */
static void deal(const struct sums *sums, const struct group *group, enum space space, enum way way, uint64_t seed)
{
    size_t first = 0, count = 0;
    uint64_t random = seed * 8 + (uint64_t)group->size;

    for (size_t i = 0; i < series_of(sums); i++)
        terms_shuffle(sums->terms + i * sums->count, sums->count, &random);
    for (int rank = 0; rank <= group->rank; rank++) {
        const size_t left = sums->count - (first += count), ranks = (size_t)(group->size - rank);

        count = ranks <= 1 ? left : terms_random(&random, 5) ? terms_random(&random, 2 * left / ranks + 1) : 0;
    }

    const struct share share = share_open(sums, space, count);

    share_write(&share, first);
    share_check(&share, run(&share, group, way), "seed", seed);
    memory_close(space, share.memory);
}

/* Those of one kind are the fields of one call. */
void exact_known(enum space space)
{
    for (int form = 0; form < 4; form++) {
        struct sums sums = sums_open((struct term_kind){form % 2 ? 8 : 4, form / 2}, 1, known_sum_count, KNOWN_TERMS);

        sums.fields = 0;
        for (const struct known_sum *known = known_sums; known < known_sums + known_sum_count; known++) {
            if (known->kind.size != sums.kind.size || known->kind.is_dot != sums.kind.is_dot)
                continue;
            memcpy(sums.terms + sums.fields * KNOWN_TERMS, known->terms, sizeof known->terms);
            sums.expected[sums.fields] = 0;
            terms_store(&sums.expected[sums.fields++], 0, sums.kind.size, known->result);
        }
        deal(&sums, &world, space, PLAIN, (uint64_t)form);
        sums_close(&sums);
    }
}

void exact_drawn(enum space space)
{
    for (uint64_t seed = (uint64_t)options.seed, end = seed + (uint64_t)options.draws * 2 * WAYS; seed < end; seed++) {
        uint64_t random = seed;

        if (!is_kept())
            continue;

        const struct sums sums = draw_sums(&random);

        deal(&sums, &world, space, seed % WAYS, seed);
        sums_close(&sums);
    }
}

/* The same terms, on a communicator of each size. */
void exact_any_ranks(enum space space)
{
    const uint64_t first = (uint64_t)options.seed, end = first + (uint64_t)options.draws * WAYS;

    for (int apart = 0; apart <= world.size / 2; apart++) {
        struct group part = group_split(&world, world.rank < apart, 0);

        for (uint64_t seed = first; seed < end; seed++) {
            uint64_t random = seed;
            const struct sums sums = draw_sums(&random);

            deal(&sums, &part, space, (seed + (uint64_t)part.size) % WAYS, seed);
            sums_close(&sums);
        }
        group_close(&part);
    }
}

/* Each rank has two terms of each field. */
static struct sums many_sums(size_t fields)
{
    const struct sums sums = sums_open((struct term_kind){8, true}, 1, fields, 2);

    for (size_t i = 0; i < fields; i++) {
        sums.terms[2 * i] = (struct term){(double)i, 3};
        sums.terms[2 * i + 1] = (struct term){-2, 0.5};
        terms_store(&sums.expected[i], 0, 8, (3 * (double)i - 1) * world.size);
    }
    return sums;
}

/* Their sums outgrow the route's scratch during a capture, and again before that graph is launched. */
void exact_many_fields(enum space space)
{
    const size_t fields = space == HOST ? 1000 : 8000;
    const struct sums sums[] = {many_sums(fields), many_sums(fields + 1)};
    const struct share first = share_open(&sums[0], space, 2), second = share_open(&sums[1], space, 2);
    void *graph = can_capture(&world, space) ? capture(&first, world.comm) : NULL;

    for (int turn = 0; turn < 2; turn++) {
        const struct share *share = turn == !!graph ? &first : &second;

        share_write(share, 0);
        if (graph && share == &first)
            CU(cuGraphLaunch, graph, gpu.stream);
        else
            OK(start(share, world.comm, share->results, NULL));
        OK(gpucoll_sync(world.comm, stream_of(space)));
        share_check(share, share->results, "turn", (uint64_t)turn);
    }
    if (graph)
        CU(cuGraphExecDestroy, graph);
    memory_close(space, first.memory);
    memory_close(space, second.memory);
    sums_close(&sums[0]);
    sums_close(&sums[1]);
}

/* `bytes` of copies of one period, which on the host are all the same pages. */
static char *repeat(enum space space, const void *period, size_t period_bytes, size_t bytes)
{
    char *memory = space == DEVICE ? memory_open(space, bytes)
                                   : mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = memfd_create("period", MFD_CLOEXEC);

    CHECK(write(file, period, period_bytes) == (ssize_t)period_bytes);
    for (size_t done = 0; space == HOST && done < bytes; done += period_bytes)
        CHECK(mmap(memory + done, period_bytes, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) == memory + done);
    close(file);
    if (space == DEVICE)
        gpu_copy(memory, period, period_bytes);
    for (size_t done = period_bytes; space == DEVICE && done < bytes; done *= 2)
        gpu_copy(memory + done, memory, bytes - done < done ? bytes - done : done);
    return memory;
}

/*
 * Rank 0 has that many periods of one term with every bit set, which leaves the digits the least room. The last rank
 * takes away their sum as nearly as one float can, so that the bits below that float show.
 */
static void sum_periods(enum space space, struct term_kind kind, int exponent, size_t periods)
{
    enum { FLOATS = 1 << 20 };
    const size_t size = kind.size, count = periods * FLOATS;
    const double term = ldexp(size == 8 ? 2 - 0x1p-52 : 2 - 0x1p-23, exponent), factor = kind.is_dot ? term : 1;
    const double nearly = world.size > 1 ? (float)(-term * factor * (double)count) : 0;
    struct sums sums = sums_open(kind, 1, 1, 1);
    struct share share = share_open(&sums, space, world.rank == world.size - 1);
    char *period = allocate(FLOATS * size);
    struct rational sum;

    sums.terms[0] = (struct term){nearly, 1};
    share_write(&share, 0);
    for (size_t i = 0; i < FLOATS; i++)
        terms_store(period, i, size, term);
    if (world.rank == 0) {
        share.x = share.y = repeat(space, period, FLOATS * size, count * size);
        share.count = count;
    }
    rational_open(&sum);
    rational_add(&sum, term, factor, count);
    rational_add(&sum, nearly, 1, 1);
    sums.expected[0] = rational_round(&sum, size);
    share_check(&share, run(&share, &world, PLAIN), "exponent", (uint64_t)exponent);
    if (world.rank == 0 && space == HOST)
        munmap(share.x, count * size);
    else if (world.rank == 0)
        memory_close(space, share.x);
    memory_close(space, share.memory);
    sums_close(&sums);
    free(period);
}

/* These exponents shift a term as far as a cell of the GPU's table, or a digit, allows. */
static const struct {
    struct term_kind kind;
    int exponent;
} fullest[] = {{{4, false}, 0}, {{8, false}, 0}, {{4, true}, 0}, {{8, true}, 0}, {{8, true}, 6}};

void exact_long_fields(enum space space)
{
    for (size_t i = 0; i < COUNT_OF(fullest); i++)
        if (is_kept())
            sum_periods(space, fullest[i].kind, fullest[i].exponent, space == DEVICE && !gpu.ledger ? 129 : 1);
}

/* More than 2^32 terms. On a GPU that takes 33 GiB. */
void exact_huge(enum space space)
{
    for (size_t i = 0; i < COUNT_OF(fullest); i++)
        if (is_kept())
            sum_periods(space, fullest[i].kind, fullest[i].exponent, 4097);
}

void exact_arguments(enum space space)
{
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_comm_t comm = world.comm;
    char *good = memory_open(space, 64);
    double on_host[2] = {0};

    for (int type = -1; type <= TYPE_COUNT; type++) {
        const bool is_real = type == GPUCOLL_FLOAT32 || type == GPUCOLL_FLOAT64;

        if (!is_real)
            REFUSED("type", gpucoll_exact_dot(good, good, 1, 1, good, type, comm, stream, NULL));
        if (!is_real && type != GPUCOLL_COMPLEX64 && type != GPUCOLL_COMPLEX128)
            REFUSED("type", gpucoll_exact_sum(good, 1, 1, good, type, comm, stream, NULL));
    }
    REFUSED("values", gpucoll_exact_sum(NULL, 1, 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    REFUSED("results", gpucoll_exact_sum(good, 0, 1, NULL, GPUCOLL_FLOAT64, comm, stream, NULL));
    REFUSED("x", gpucoll_exact_dot(good + 4, good, 1, 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    REFUSED("y", gpucoll_exact_dot(good, NULL, 1, 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    REFUSED("fields", gpucoll_exact_sum(good, 0, (size_t)INT32_MAX + 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    REFUSED("count", gpucoll_exact_sum(good, SIZE_MAX, 1, good, GPUCOLL_FLOAT32, comm, stream, NULL));
    REFUSED("count", gpucoll_exact_sum(good, (size_t)1 << 40, 1 << 24, good, GPUCOLL_FLOAT32, comm, stream, NULL));
    REFUSED(NULL, gpucoll_exact_sum(good, 1, 1, good, GPUCOLL_FLOAT64, NULL, stream, NULL));
    if (space == DEVICE) {
        REFUSED("results", gpucoll_exact_sum(good, 1, 1, on_host, GPUCOLL_FLOAT64, comm, stream, NULL));
        REFUSED("y", gpucoll_exact_dot(good, on_host, 1, 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    }
    if (space == DEVICE && !has_kernels())
        GIVES(GPUCOLL_ERR_UNAVAILABLE, "kernels",
              gpucoll_exact_sum(good, 1, 1, good, GPUCOLL_FLOAT64, comm, stream, NULL));
    else
        OK(gpucoll_exact_dot(NULL, NULL, 5, 0, NULL, GPUCOLL_FLOAT32, comm, stream, NULL));
    OK(gpucoll_sync(comm, stream));
    memory_close(space, good);
}

/* The last rank differs from the others' two fields of float64. The second of these travels as the same integers. */
void exact_mismatch(enum space space)
{
    static const struct {
        struct term_kind kind;
        size_t parts, fields;
        const char *text;
    } others[] = {{{8, false}, 1, 3, "exact_sum fields=3 float64"},
                  {{8, false}, 2, 1, "exact_sum fields=1 complex128"},
                  {{8, false}, 1, 900, "exact_sum fields=900 float64"},
                  {{4, false}, 1, 2, "exact_sum fields=2 float32"},
                  {{8, true}, 1, 2, "exact_dot fields=2 float64"}};

    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (!is_kept())
            continue;

        struct group group = group_open_fragile(GPUCOLL_UNSET);
        const struct sums sums = world.rank == world.size - 1
                                     ? sums_open(others[i].kind, others[i].parts, others[i].fields, 0)
                                     : sums_open((struct term_kind){8, false}, 1, 2, 0);
        const struct share share = share_open(&sums, space, 0);
        gpucoll_status_t status = start(&share, group.comm, share.results, NULL);

        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", status ? status : gpucoll_sync(group.comm, stream_of(space)));
        if (!strstr(gpucoll_last_error(), others[i].text))
            FAIL("the report does not say \"%s\": %s", others[i].text, gpucoll_last_error());
        group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
        memory_close(space, share.memory);
        sums_close(&sums);
    }
}
