/*
 * The cache lines that each of 256 ranks touches in a small call on shm, and the memory that it takes.
 *
 * The back end runs as it is, with each rank a coroutine that gives way where it would wait. Its segment is protected,
 * so every access faults, is noted, and is then let through for one instruction.
 */
#include <glob.h>
#include <hwloc.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cmocka.h>

#include "collectives/backends/shm/shm.h"

enum {
    RANKS = 256,
    LINES_MAX = 32,
    NOTED_MAX = 512,
    STACK_BYTES = 64 << 10,
    PAGE = 4096,
    TRAP_FLAG = 0x100,
    WORDS = 6
};

static struct rank {
    struct gc_shm shm;
    struct gc_shm_peer peers[RANKS];
    const void *sources[RANKS];
    void *targets[RANKS];
    uint64_t signatures[RANKS];
    struct gc_call call;
    double in[WORDS], out[RANKS * WORDS];
    gpucoll_status_t status;
    bool has_ended;
    uintptr_t lines[NOTED_MAX];
    int line_count;
    ucontext_t context;
    char stack[STACK_BYTES];
} ranks[RANKS], *running;

static struct gc_cpu_place places[RANKS];
static char *parts[RANKS], *segment;
static size_t segment_bytes;
static int names[RANKS];
static ucontext_t scheduler;

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl*): the linker's name for what replaces gc_backoff() */
gpucoll_status_t __wrap_gc_backoff(struct gc_wait *wait, uint32_t seen);
gpucoll_status_t __wrap_gc_backoff(struct gc_wait *wait, uint32_t seen)
{
    (void)wait, (void)seen;
    swapcontext(&running->context, &scheduler);
    return GPUCOLL_OK;
}

#ifdef __x86_64__
static char *open_pages[4];
static int open_count;

static bool has_touched(const struct rank *rank, uintptr_t line)
{
    for (int i = 0; i < rank->line_count; i++)
        if (rank->lines[i] == line)
            return true;
    return false;
}

static void on_access(int number, siginfo_t *info, void *context)
{
    const size_t offset = (size_t)((char *)info->si_addr - segment);

    (void)number;
    if (offset >= segment_bytes)
        abort();
    if (!has_touched(running, offset / GC_CACHE_LINE) && running->line_count < NOTED_MAX)
        running->lines[running->line_count++] = offset / GC_CACHE_LINE;
    open_pages[open_count] = segment + offset / PAGE * PAGE;
    mprotect(open_pages[open_count++], PAGE, PROT_READ | PROT_WRITE);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void after_access(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    while (open_count > 0)
        mprotect(open_pages[--open_count], PAGE, PROT_NONE);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}
#endif

static void start_counting(void)
{
#ifdef __x86_64__
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_access, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = after_access, .sa_flags = SA_SIGINFO}, NULL);
    mprotect(segment, segment_bytes, PROT_NONE);
#else
    print_message("only x86-64 lets a program step through itself\n");
    skip();
#endif
}

/* The ranks lie evenly over the machine's processors, in order. */
static void place_ranks(const char *xml)
{
    static cpu_set_t bindings[RANKS];
    hwloc_const_cpuset_t cpus;
    hwloc_topology_t tree;

    assert_int_equal(gc_hwloc_init(&tree) || (xml && hwloc_topology_set_xml(tree, xml)) || hwloc_topology_load(tree),
                     0);
    cpus = hwloc_topology_get_topology_cpuset(tree);
    for (int rank = 0; rank < RANKS; rank++) {
        int cpu = hwloc_bitmap_first(cpus);

        for (int skipped = 0; skipped < rank * hwloc_bitmap_weight(cpus) / RANKS; skipped++)
            cpu = hwloc_bitmap_next(cpus, cpu);
        CPU_ZERO(&bindings[rank]);
        CPU_SET(cpu, &bindings[rank]);
    }
    hwloc_topology_destroy(tree);
    assert_int_equal(gc_cpu_places_find(xml, bindings, RANKS, places), GPUCOLL_OK);
}

static void open_ranks(const char *xml)
{
    static struct gc_settings settings;
    static struct gc_fault fault = {.settings = &settings};
    struct gc_shm sizes = {.ranks = RANKS};
    size_t pitch;

    place_ranks(xml);
    gc_shm_choose_sizes(&sizes);
    pitch = gc_round_up(gc_shm_step_bytes(&sizes, 0), PAGE);
    if (segment)
        munmap(segment, segment_bytes);
    segment_bytes = RANKS * pitch;
    segment = mmap(NULL, segment_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(segment != MAP_FAILED);
    for (int i = 0; i < RANKS; i++)
        parts[names[i] = i] = segment + (size_t)i * pitch;
    for (int i = 0; i < RANKS; i++) {
        struct rank *rank = &ranks[i];

        rank->shm = (struct gc_shm){.next = 1,
                                    .rank = i,
                                    .ranks = RANKS,
                                    .peers = rank->peers,
                                    .sources = rank->sources,
                                    .targets = rank->targets,
                                    .signatures = rank->signatures,
                                    .comm_ranks = names,
                                    .fault = &fault,
                                    .segment.parts = parts};
        gc_shm_choose_sizes(&rank->shm);
        gc_shm_lay_out(&rank->shm);
        assert_int_equal(gc_shm_tree_make(&rank->shm.tree, places, i, RANKS), GPUCOLL_OK);
    }
}

static void run_rank(void)
{
    running->status = gc_shm_run(&running->shm.engine, &running->call);
    running->has_ended = true;
}

/* Sums of these depend on their order. */
static double input_of(int rank, size_t word)
{
    return (rank % 3 ? 1e-7 : 1e9) * (rank + 1) / (double)(word + 3);
}

/* Every rank makes the call, but for `odd`, whose count is one more. The last to arrive is `last`. */
static void run_all(enum gc_kind kind, size_t count, int last, int odd)
{
    for (struct rank *rank = ranks; rank < ranks + RANKS; rank++) {
        rank->call = (struct gc_call){
            kind, GPUCOLL_FLOAT64, GPUCOLL_SUM, 0, rank->in, rank->out, .count = count + (rank - ranks == odd)};
        rank->call.signature = gc_call_sign(&rank->call, rank->call.count);
        for (size_t word = 0; word < WORDS; word++)
            rank->in[word] = input_of((int)(rank - ranks), word);
        rank->out[0] = -1;
        rank->has_ended = false;
        rank->line_count = 0;
        getcontext(&rank->context);
        rank->context.uc_stack = (stack_t){.ss_sp = rank->stack, .ss_size = STACK_BYTES};
        rank->context.uc_link = &scheduler;
        makecontext(&rank->context, run_rank, 0);
    }
    for (int turn = last + 1, left = RANKS; left > 0; turn++) {
        assert_true(turn < 100 * RANKS);
        running = &ranks[turn % RANKS];
        if (!running->has_ended) {
            swapcontext(&scheduler, &running->context);
            left -= running->has_ended;
        }
    }
}

static void check_results(enum gc_kind kind, size_t count)
{
    for (int rank = 0; rank < RANKS; rank++) {
        const int sources = kind == GC_BROADCAST ? 1 : kind == GC_SCAN ? rank + 1 : kind == GC_EXSCAN ? rank : RANKS;

        assert_int_equal(ranks[rank].status, GPUCOLL_OK);
        for (size_t word = 0; word < count && sources > 0 && (kind != GC_REDUCE || rank == 0); word++) {
            double sum = 0;

            for (int source = 0; source < sources; source++)
                sum += input_of(source, word);
            assert_true(ranks[rank].out[word] == sum);
        }
    }
}

static int most_lines(void)
{
    int most = 0;

    for (int rank = 0; rank < RANKS; rank++)
        most = ranks[rank].line_count > most ? ranks[rank].line_count : most;
    return most;
}

/* For each line, the packages that touch it after the first. */
static int crossings(void)
{
    static struct {
        uintptr_t line;
        int package;
    } seen[RANKS * LINES_MAX];
    int count = 0, crossed = 0;

    for (int rank = 0; rank < RANKS; rank++) {
        for (int i = 0; i < ranks[rank].line_count; i++) {
            bool is_known = false, is_here = false;

            for (int j = 0; j < count; j++) {
                is_known |= seen[j].line == ranks[rank].lines[i];
                is_here |= seen[j].line == ranks[rank].lines[i] && seen[j].package == places[rank].domains[0];
            }
            if (is_here)
                continue;
            seen[count].line = ranks[rank].lines[i];
            seen[count++].package = places[rank].domains[0];
            crossed += is_known;
        }
    }
    return crossed;
}

static void count_on(const char *xml)
{
    static const struct {
        enum gc_kind kind;
        size_t count;
    } calls[] = {{GC_BARRIER, 0}, {GC_BROADCAST, WORDS}, {GC_ALLREDUCE, 1}, {GC_SCAN, 2}};

    open_ranks(xml);
    start_counting();
    print_message("%s, most lines and lines across packages:", xml ? basename(xml) : "2 x 4 x 4 x 8");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        run_all(calls[i].kind, calls[i].count, RANKS * 3 / 4, -1); /* which is the last link of these chains too */
        check_results(calls[i].kind, calls[i].count);
        assert_in_range(most_lines(), 2, LINES_MAX);
        assert_in_range(crossings(), 0, LINES_MAX);
        print_message(" %s %d %d", gc_kinds[calls[i].kind].name, most_lines(), crossings());
    }
    print_message("\n");
}

static void few_lines_on_a_large_machine(void **state)
{
    (void)state;
    setenv("HWLOC_SYNTHETIC", "pack:2 numa:4 l3:4 core:8 pu:1", 1);
    count_on(NULL);
    unsetenv("HWLOC_SYNTHETIC");
}

static void few_lines_on_real_machines(void **state)
{
    char pattern[PAGE];
    glob_t files;

    (void)state;
    if (!getenv("TEST_TOPOLOGIES")) {
        print_message("TEST_TOPOLOGIES names no folder\n");
        skip();
    }
    snprintf(pattern, sizeof pattern, "%s/*.xml", getenv("TEST_TOPOLOGIES"));
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        count_on(files.gl_pathv[i]);
    globfree(&files);
}

static void results_keep_rank_order_whoever_comes_last(void **state)
{
    static const enum gc_kind kinds[] = {GC_ALLREDUCE, GC_REDUCE, GC_SCAN, GC_EXSCAN};

    (void)state;
    open_ranks(NULL);
    for (size_t count = 1; count <= WORDS; count++) {
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
            run_all(kinds[i], count, (int)(count * 41 + i * 7) % RANKS, -1);
            check_results(kinds[i], count);
        }
    }
}

static void every_rank_sees_a_mismatch_before_its_buffer_is_written(void **state)
{
    (void)state;
    for (int odd = 0; odd < RANKS; odd += 85) {
        open_ranks(NULL);
        run_all(GC_ALLREDUCE, 1, 85, odd);
        for (int rank = 0; rank < RANKS; rank++)
            assert_true(ranks[rank].status == GPUCOLL_ERR_MISMATCH && ranks[rank].out[0] == -1);
    }
}

static void a_rank_takes_at_most_2_mib(void **state)
{
    (void)state;
    for (int size = 2; size <= RANKS; size++) {
        for (int is_crowded = 0; is_crowded < 2; is_crowded++) {
            struct gc_shm shm = {.ranks = size, .is_crowded = is_crowded};

            gc_shm_choose_sizes(&shm);
            assert_in_range(gc_shm_step_bytes(&shm, 0), 1, 2 << 20);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_lines_on_a_large_machine),
        cmocka_unit_test(few_lines_on_real_machines),
        cmocka_unit_test(results_keep_rank_order_whoever_comes_last),
        cmocka_unit_test(every_rank_sees_a_mismatch_before_its_buffer_is_written),
        cmocka_unit_test(a_rank_takes_at_most_2_mib),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
