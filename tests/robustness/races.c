/*
 * The shm back end under ThreadSanitizer, with a thread for each rank. races.sh builds this with the back end's own
 * sources. The linker sends their set-up here, where threads do what the bootstrap and the kernel would, and their
 * arithmetic, so that the sanitizer sees every byte. Once set-up is over, nothing but the protocol orders the threads.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "collectives/backends/shm/shm.h"
#include "runtime/memory/registered_buffer.h"

enum { RANKS_MAX = 4, PAGE = 4096, ROUNDS = 160, LARGEST = 160 << 10, BUFFER_BYTES = RANKS_MAX * LARGEST };

static int ranks;
static pthread_barrier_t everyone;
static bool weak_stores, weak_loads;

uint32_t __real___tsan_atomic32_load(const volatile void *word, int order);
void __real___tsan_atomic32_store(volatile void *word, uint32_t value, int order);

uint32_t __wrap___tsan_atomic32_load(const volatile void *word, int order)
{
    return __real___tsan_atomic32_load(word, weak_loads ? __ATOMIC_RELAXED : order);
}

void __wrap___tsan_atomic32_store(volatile void *word, uint32_t value, int order)
{
    __real___tsan_atomic32_store(word, value, weak_stores ? __ATOMIC_RELAXED : order);
}

void *__wrap_gc_team_calloc(const struct gc_team *team, size_t bytes)
{
    void *memory = calloc(1, bytes);

    (void)team;
    if (!memory)
        abort();
    return memory;
}

void *__wrap_gc_team_gather(const struct gc_team *team, const void *mine, size_t bytes)
{
    static const void *shown[RANKS_MAX];
    char *all = __wrap_gc_team_calloc(team, bytes * RANKS_MAX);

    shown[team->rank] = mine;
    pthread_barrier_wait(&everyone);
    for (int rank = 0; rank < ranks; rank++)
        memcpy(all + (size_t)rank * bytes, shown[rank], bytes);
    pthread_barrier_wait(&everyone);
    shown[team->rank] = NULL;
    return all;
}

/* The ranks are one process, and so pass the same value. Saying "not crowded" gives the smaller slots. */
int __wrap_gc_team_reduce(const struct gc_team *team, int value, enum gc_team_op op)
{
    (void)team;
    pthread_barrier_wait(&everyone);
    return op == GC_TEAM_MAX ? 0 : value;
}

gpucoll_status_t __wrap_gc_shm_segment_open(struct gc_shm_segment *segment, const struct gc_team *team, size_t bytes,
                                            size_t spare_bytes)
{
    char *mine = __wrap_gc_team_calloc(team, bytes + spare_bytes + PAGE);

    mine += -(uintptr_t)mine % PAGE;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a segment lasts as long as the process */
    *segment = (struct gc_shm_segment){mine, bytes, __wrap_gc_team_gather(team, &mine, sizeof mine)};
    return GPUCOLL_OK;
}

static void add(const struct gc_reduction *fold)
{
    for (size_t i = 0; i < fold->count; i++) {
        uint64_t sum = 0;

        for (int source = 0; source < fold->sources; source++)
            sum += ((const uint64_t *)fold->from[source])[i];
        for (int target = 0; target < fold->targets; target++)
            ((uint64_t *)fold->to[target])[i] = sum;
    }
}

gc_reduce_loop *__wrap_gc_reduce_loop_for(gpucoll_type_t type, gpucoll_op_t op)
{
    return type == GPUCOLL_UINT64 && op == GPUCOLL_SUM ? add : NULL;
}

void __wrap_gc_copy_bypass(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static uint64_t input(int round, int rank, size_t index)
{
    return ((uint64_t)round * RANKS_MAX + (uint64_t)rank + 1) * 0x9e3779b97f4a7c15 + index;
}

static uint64_t expected(const struct gc_call *call, struct gc_flow flow, int round, int rank, size_t index)
{
    const size_t at = index % call->count + (flow.to == GC_EACH ? (size_t)rank * call->count : 0);
    uint64_t sum = 0;

    if (flow.from != GC_ALL)
        return input(round, flow.from == GC_EACH ? (int)(index / call->count) : flow.from, at);
    for (int source = 0; source < ranks; source++)
        sum += input(round, source, at);
    return sum;
}

/* The buffers are written as soon as the call before has returned, which no peer may still be using by then. */
static void run_round(struct gc_engine *engine, const struct gc_registered_buffer *region, int round, int rank)
{
    /* Beside the step's number, in the slot, packed or in the inbox, and in one piece or in more than the depth. */
    static const size_t sizes[] = {8, 48, 56, 1000, 8, 9000, 40 << 10, 24, LARGEST};
    const enum gc_kind kind = (round + round / 8) % (GC_SCATTER + 1);
    uint64_t *send = (uint64_t *)region->base, *recv = (uint64_t *)(region->base + BUFFER_BYTES);
    struct gc_call call = {.kind = kind, .type = GPUCOLL_UINT64, .root = round % ranks, .send = send, .recv = recv};
    struct gc_shape shape;

    call.count = kind == GC_BARRIER ? 0 : sizes[round / 2 % (sizeof sizes / sizeof *sizes)] / sizeof *send;
    call.regions = round >= ROUNDS / 2 ? region : NULL;
    call.signature = gc_call_sign(&call, call.count);
    shape = gc_call_shape(&call, rank, ranks);
    for (size_t i = 0; i < (size_t)shape.sends * call.count; i++)
        send[i] = input(round, rank, i);
    if (round % 7 == rank)
        usleep(300);
    if (engine->run(engine, &call) != GPUCOLL_OK) {
        fprintf(stderr, "round %d fails: %s\n", round, gpucoll_last_error());
        _exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < (size_t)shape.receives * call.count; i++) {
        if (recv[i] != expected(&call, shape.flow, round, rank, i)) {
            fprintf(stderr, "round %d: element %zu is wrong on rank %d\n", round, i, rank);
            _exit(EXIT_FAILURE);
        }
    }
}

static void *run_rank(void *number)
{
    static const struct gc_settings settings = {.name = "threads"};
    const int rank = (int)(intptr_t)number;
    struct gc_fault fault = {.settings = &settings, .rank = rank, .roster.name = settings.name};
    struct gc_bootstrap bootstrap = {.rank = rank, .size = ranks};
    const struct gc_team team = {rank, ranks, .bootstrap = &bootstrap, .settings = &settings, .fault = &fault};
    struct gc_registered_buffer region = {.id = 1, .space = GC_HOST, .bytes = 2 * BUFFER_BYTES};
    struct gc_engine *engine;

    if (gc_shm_backend.open(&team, &engine) != GPUCOLL_OK)
        abort();
    __wrap_gc_shm_segment_open(&region.segment, &team, region.bytes, 0);
    region.base = region.segment.parts[rank];
    for (int round = 0; round < ROUNDS; round++)
        run_round(engine, &region, round, rank);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[RANKS_MAX];
    const int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;

    if (count < 2 || count > RANKS_MAX) {
        fputs("usage: races RANKS [weak-stores|weak-loads]\n", stderr);
        return 2;
    }
    ranks = count;
    weak_stores = argc > 2 && strcmp(argv[2], "weak-stores") == 0;
    weak_loads = argc > 2 && strcmp(argv[2], "weak-loads") == 0;
    pthread_barrier_init(&everyone, NULL, (unsigned)count);
    for (intptr_t rank = 0; rank < count; rank++)
        if (pthread_create(&threads[rank], NULL, run_rank, (void *)rank) != 0)
            abort();
    for (int rank = 0; rank < count; rank++)
        pthread_join(threads[rank], NULL);
    printf("%d calls on %d ranks\n", ROUNDS, count);
    return EXIT_SUCCESS;
}
