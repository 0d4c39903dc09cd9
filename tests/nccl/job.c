#include "tests/nccl/job.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/nccl/check.h"

enum { SHARES_MAX = 1024 };

/* No slot is used twice, so rank 0 never waits for the others, which may have died. */
struct board {
    _Atomic int arrivals, exits;
    struct {
        _Atomic bool filled;
        _Atomic long sum;
        char bytes[sizeof(ncclUniqueId)];
    } slots[SHARES_MAX];
};

struct options options = {.ranks = 2, .per_process = 1, .gpus = 1, .deadline = 60};
_Thread_local struct caller self;
static struct board *board;
static void (*thread_body)(void);

static int process_count(void)
{
    return options.ranks / options.per_process;
}

void sleep_ms(int milliseconds)
{
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000L};

    while (nanosleep(&span, &span) != 0)
        continue;
}

void barrier(void)
{
    board->arrivals += self.count;
    for (self.barriers++; board->arrivals < self.barriers * options.ranks;)
        sleep_ms(1);
}

static int next_slot(void)
{
    CHECK(self.slots_used < SHARES_MAX);
    return self.slots_used++;
}

long sum_over_threads(long value)
{
    const int slot = next_slot();

    board->slots[slot].sum += value;
    barrier();
    return board->slots[slot].sum;
}

void share(void *value, size_t bytes)
{
    const int slot = next_slot();

    CHECK(bytes <= sizeof board->slots[slot].bytes);
    if (self.first == 0) {
        memcpy(board->slots[slot].bytes, value, bytes);
        board->slots[slot].filled = true;
    }
    while (!board->slots[slot].filled)
        sleep_ms(1);
    memcpy(value, board->slots[slot].bytes, bytes);
}

ncclUniqueId shared_id(void)
{
    ncclUniqueId id = {0};

    if (self.first == 0)
        NCCL(ncclGetUniqueId(&id));
    share(&id, sizeof id);
    return id;
}

void wait_for_other_processes_to_end(void)
{
    while (board->exits < process_count() - 1)
        sleep_ms(10);
}

static void *run_thread(void *first)
{
    self.first = (int)(intptr_t)first;
    self.count = options.one_thread ? options.per_process : 1;
    thread_body();
    return NULL;
}

static void run_threads(int first)
{
    const int count = options.one_thread ? 1 : options.per_process;
    pthread_t threads[RANKS_MAX];

    for (int i = 1; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, run_thread, (void *)(intptr_t)(first + i)) == 0);
    run_thread((void *)(intptr_t)first);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void set_variables(int process)
{
    char text[32];

    snprintf(text, sizeof text, "%d", process);
    setenv("RANK", text, 1);
    snprintf(text, sizeof text, "%d", process_count());
    setenv("WORLD_SIZE", text, 1);
    snprintf(text, sizeof text, "host%d", process);
    if (options.hosts)
        setenv("NCCL_HOSTID", text, 1);
}

static pid_t start_process(int process, void (*prepare)(void))
{
    const pid_t pid = fork();

    CHECK(pid >= 0);
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self.first = process * options.per_process;
    set_variables(process);
    begin_step("the start", options.deadline);
    prepare();
    run_threads(self.first);
    begin_step("exit", options.deadline);
    exit(0);
}

/* A rank that the library ends, or that a case kills, leaves the others running, to show what becomes of them. */
static bool ends_the_job(int code)
{
    return code >= EXIT_LATE && code != 128 + SIGKILL;
}

static int reap(pid_t *pids, int *codes)
{
    int status, result = 0;

    for (pid_t pid; (pid = wait(&status)) > 0; board->exits++) {
        const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);

        for (int i = 0; i < process_count(); i++) {
            if (pids[i] == pid)
                pids[i] = 0, codes[i] = code;
            else if (pids[i] && ends_the_job(code))
                kill(pids[i], SIGKILL);
        }
        if (code && !ends_the_job(result))
            result = ends_the_job(code) ? code : 1;
    }
    return result;
}

int run_job(void (*process)(void), void (*body)(void))
{
    pid_t pids[RANKS_MAX] = {0};
    int codes[RANKS_MAX] = {0};

    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    thread_body = body;
    for (int i = 0; i < process_count(); i++)
        pids[i] = start_process(i, process);

    const int result = reap(pids, codes);

    printf("exit codes:");
    for (int i = 0; i < process_count(); i++)
        printf(" %d", codes[i]);
    printf("\n");
    return result;
}
