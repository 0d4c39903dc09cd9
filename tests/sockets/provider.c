/* The socket provider on real sockets, with ranks on threads and in children of fork(). */
#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "runtime/base/wait.h"
#include "runtime/bootstrap/socket.h"
#include "runtime/net/address.h"

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum { RANKS_MAX = 37, NAP_US = 1000 };

struct rank {
    int rank, size;
    const gpucoll_id_t *id; /* NULL to join by the job's name */
    double timeout;
    gpucoll_status_t (*then)(struct gc_bootstrap *self);
    gpucoll_status_t status;
    char error[GC_MESSAGE_MAX];
    pthread_t thread;
};

static char job[32];

static gpucoll_status_t exchange(struct gc_bootstrap *self, enum gc_lane lane, struct gc_sendrecv sendrecv)
{
    self->provider->start(self, lane, &sendrecv);
    for (;;) {
        const uint32_t seen = atomic_load(&self->changes);
        bool done;
        const gpucoll_status_t status = self->provider->test(self, lane, &done);

        if (status || done)
            return status;
        atomic_fetch_add(&self->sleepers, 1);
        gc_futex_wait(&self->changes, seen, 0);
        atomic_fetch_sub(&self->sleepers, 1);
    }
}

/* Every rank hears from every other, so each must have the right contact of each. */
static gpucoll_status_t shift_by_every_distance(struct gc_bootstrap *self)
{
    enum { LAST = GC_BOOTSTRAP_BYTES / sizeof(int) - 1 };
    gpucoll_status_t status = GPUCOLL_OK;

    for (int distance = 1; !status && distance < self->size; distance++) {
        const int to = (self->rank + distance) % self->size, from = (self->rank + self->size - distance) % self->size;
        int sent[LAST + 1] = {self->rank, [LAST] = distance}, got[LAST + 1];

        status = exchange(self, distance % GC_LANE_COUNT,
                          (struct gc_sendrecv){to, from, sent, got, sizeof sent, sizeof got});
        if (!status && (got[0] != from || got[LAST] != distance))
            status = gc_fail(GPUCOLL_ERR_MISMATCH, "rank %d got the wrong message", self->rank);
    }
    return status;
}

static void *play(void *context)
{
    struct rank *rank = context;
    const struct gc_settings settings = {.timeout = rank->timeout ? rank->timeout : 60, .on_fault = GC_ON_FAULT_RETURN};
    struct gc_bootstrap *self = NULL;

    rank->status = rank->id ? gc_socket_bootstrap_open(rank->id, rank->rank, rank->size, &settings, NULL, &self)
                            : gc_socket_bootstrap_open_local(job, rank->rank, rank->size, &settings, &self);
    if (!rank->status) {
        rank->status = (rank->then ? rank->then : shift_by_every_distance)(self);
        self->provider->close(self, rank->status != GPUCOLL_OK);
    }
    snprintf(rank->error, sizeof rank->error, "%s", gpucoll_last_error());
    return NULL;
}

static void begin(struct rank *rank)
{
    assert_int_equal(pthread_create(&rank->thread, NULL, play, rank), 0);
}

static void expect(struct rank *rank, gpucoll_status_t status, const char *words)
{
    pthread_join(rank->thread, NULL);
    if (rank->status != status || !strstr(rank->error, words))
        fail_msg("rank %d ended with %d: %s", rank->rank, rank->status, rank->error);
}

static gpucoll_id_t new_id(void)
{
    gpucoll_id_t id;

    assert_int_equal(gc_socket_make_id(&id), GPUCOLL_OK);
    return id;
}

/* The last rank starts first. */
static void run_job(const gpucoll_id_t *id, int size, gpucoll_status_t (*then)(struct gc_bootstrap *))
{
    static struct rank ranks[RANKS_MAX];

    for (int i = size; i-- > 0;) {
        ranks[i] = (struct rank){i, size, id, .then = then};
        begin(&ranks[i]);
    }
    for (int i = 0; i < size; i++)
        expect(&ranks[i], GPUCOLL_OK, "");
}

static void ranks_of_any_number_reach_each_other(void **state)
{
    (void)state;
    for (int size = 1; size <= RANKS_MAX; size += size < 5 ? 1 : 32) {
        const gpucoll_id_t id = new_id();

        run_job(&id, size, NULL);
    }
}

static void a_job_may_meet_by_name_again_and_again(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++)
        run_job(NULL, 3, NULL);
}

/* Every other rank, in reverse. One makes its part late, so that messages come before there is a place for them. */
static gpucoll_status_t use_a_subset(struct gc_bootstrap *self)
{
    const int ranks[] = {4 + self->rank % 2, 2 + self->rank % 2, self->rank % 2};
    struct gc_bootstrap *part;
    gpucoll_status_t status;

    usleep(self->rank == 0 ? 50 * NAP_US : 0);
    status = self->provider->subset(self, ranks, 3, 2 - self->rank / 2, 1, &part);
    if (status)
        return status;
    status = shift_by_every_distance(part);
    part->provider->close(part, false);
    return status ? status : shift_by_every_distance(self);
}

static void subsets_have_messages_of_their_own(void **state)
{
    (void)state;
    run_job(NULL, 6, use_a_subset);
}

static gpucoll_status_t run_ahead(struct gc_bootstrap *self)
{
    const int to = self->rank ? GC_NO_RANK : 1, from = self->rank ? 0 : GC_NO_RANK;
    gpucoll_status_t status = GPUCOLL_OK;

    usleep(self->rank ? 50 * NAP_US : 0);
    for (int i = 0, got = 0; !status && i < 100; i++) {
        status = exchange(self, GC_SETUP_LANE, (struct gc_sendrecv){to, from, &i, &got, sizeof i, sizeof got});
        if (!status && self->rank && got != i)
            status = gc_fail(GPUCOLL_ERR_MISMATCH, "message %d came in place of %d", got, i);
    }
    return status;
}

static void a_sender_that_runs_ahead_and_leaves_loses_nothing(void **state)
{
    (void)state;
    run_job(NULL, 2, run_ahead);
}

static void expect_refusal(const gpucoll_id_t *id, int number, int size, const char *words)
{
    struct rank rank = {number, size, .id = id};

    begin(&rank);
    expect(&rank, GPUCOLL_ERR_ARGUMENT, words);
}

static void a_bad_id_or_rank_is_refused(void **state)
{
    const gpucoll_id_t id = new_id();

    (void)state;
    expect_refusal(&(gpucoll_id_t){0}, 0, 1, "the id is not one");
    for (size_t i = 0; i < sizeof id; i++) {
        gpucoll_id_t spoilt = id;

        spoilt.bytes[i] ^= 1;
        expect_refusal(&spoilt, 0, 1, "the id is not one");
    }
    expect_refusal(&id, 2, 2, "has no rank 2");
    expect_refusal(&id, -1, 2, "has no rank -1");
    expect_refusal(&id, 0, 0, "cannot have 0 ranks");
    run_job(&id, 2, NULL);
    expect_refusal(&id, 0, 2, "the id has been used");
}

static void expect_all_refused(int second_rank, int second_size, const char *words)
{
    const gpucoll_id_t id = new_id();
    struct rank first = {0, 3, .id = &id};

    begin(&first);
    expect_refusal(&id, second_rank, second_size, words);
    expect(&first, GPUCOLL_ERR_ARGUMENT, words);
    expect_refusal(&id, 2, 3, words);
}

static void ranks_that_disagree_all_hear_why(void **state)
{
    (void)state;
    expect_all_refused(0, 3, "rank 0 of a new communicator came twice");
    expect_all_refused(1, 4, "ranks disagree on the size");
}

static void a_timeout_names_the_absent(void **state)
{
    const gpucoll_id_t id = new_id();
    struct rank by_id = {1, 4, &id, .timeout = 1}, by_name = {1, 2, .timeout = 0.5};

    (void)state;
    begin(&by_id);
    begin(&by_name);
    expect(&by_id, GPUCOLL_ERR_TIMEOUT, "for ranks 0,2-3,");
    expect(&by_name, GPUCOLL_ERR_TIMEOUT, "for rank 0,");
}

static gpucoll_status_t leave_or_await_the_next(struct gc_bootstrap *self)
{
    char byte;

    if (self->rank == self->size - 1)
        return GPUCOLL_OK;
    return exchange(self, GC_VOTE_LANE, (struct gc_sendrecv){GC_NO_RANK, self->rank + 1, NULL, &byte, 0, 1});
}

static gpucoll_status_t die(struct gc_bootstrap *self)
{
    (void)self;
    return raise(SIGKILL);
}

static void a_death_reaches_those_who_wait_on_others(void **state)
{
    const gpucoll_id_t id = new_id();
    struct rank ranks[] = {{0, 3, &id, .then = leave_or_await_the_next},
                           {1, 3, &id, .then = leave_or_await_the_next},
                           {2, 3, &id, .then = die}};
    const pid_t child = fork();
    int status;

    (void)state;
    if (child == 0) {
        play(&ranks[2]);
        _exit(EXIT_FAILURE);
    }
    begin(&ranks[0]);
    begin(&ranks[1]);
    expect(&ranks[1], GPUCOLL_ERR_PEER, "has died");
    expect(&ranks[0], GPUCOLL_ERR_PEER, "has left");
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

static void the_end_of_the_ids_maker_is_noticed(void **state)
{
    gpucoll_id_t id;
    struct rank ranks[] = {{0, 3, .id = &id}, {1, 3, &id, .timeout = 0.3}};
    int ends[2];
    pid_t child;

    (void)state;
    assert_int_equal(pipe(ends), 0);
    child = fork();
    if (child == 0) {
        if (!gc_socket_make_id(&id) && write(ends[1], &id, sizeof id) == sizeof id)
            pause();
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &id, sizeof id), sizeof id);
    close(ends[0]);
    begin(&ranks[0]);
    begin(&ranks[1]);
    expect(&ranks[1], GPUCOLL_ERR_TIMEOUT, "");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    pthread_join(ranks[0].thread, NULL);
    /* Which it is depends on whether it had joined by then. */
    assert_true(ranks[0].status == GPUCOLL_ERR_PEER || ranks[0].status == GPUCOLL_ERR_ARGUMENT);
    assert_non_null(strstr(ranks[0].error, "ended"));
    expect_refusal(&id, 2, 3, "the process that made it has ended");
}

/* The other user's child takes the name that this user's ranks would meet at. */
static void another_user_cannot_serve_a_job(void **state)
{
    enum { NOBODY = 65534 };
    struct rank rank = {1, .size = 2};
    struct gc_address address;
    int ends[2];
    char byte;
    pid_t child;
    bool listens;

    (void)state;
    gc_address_derive(&address, job);
    assert_int_equal(pipe(ends), 0);
    child = fork();
    if (child == 0) {
        if (setuid(NOBODY) == 0 && gc_address_listen_local(&address) >= 0 && write(ends[1], "", 1) == 1)
            pause();
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    listens = read(ends[0], &byte, 1) == 1;
    close(ends[0]);
    if (listens) {
        play(&rank);
        kill(child, SIGKILL);
    }
    waitpid(child, NULL, 0);
    if (!listens) {
        print_message("only root can become another user\n");
        skip();
    }
    assert_int_equal(rank.status, GPUCOLL_ERR_SYSTEM);
    assert_non_null(strstr(rank.error, strerror(EACCES)));
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void a_thousand_communicators_leave_nothing_behind(void **state)
{
    enum { SLACK_BYTES = 200000 };
    int descriptors = 0;
    size_t bytes = 0;

    (void)state;
    for (int i = 0; i < 1010; i++) {
        const gpucoll_id_t id = new_id();

        if (i == 10) {
            descriptors = count_descriptors();
            bytes = mallinfo2().uordblks;
        }
        run_job(&id, 2, NULL);
    }
    for (int naps = 0; naps < 10000 && count_descriptors() > descriptors; naps++)
        usleep(NAP_US);
    assert_in_range(count_descriptors(), 0, descriptors);
    assert_in_range(mallinfo2().uordblks, 0, bytes + SLACK_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_of_any_number_reach_each_other),
        cmocka_unit_test(a_job_may_meet_by_name_again_and_again),
        cmocka_unit_test(subsets_have_messages_of_their_own),
        cmocka_unit_test(a_sender_that_runs_ahead_and_leaves_loses_nothing),
        cmocka_unit_test(a_thousand_communicators_leave_nothing_behind),
        cmocka_unit_test(a_bad_id_or_rank_is_refused),
        cmocka_unit_test(ranks_that_disagree_all_hear_why),
        cmocka_unit_test(a_timeout_names_the_absent),
        cmocka_unit_test(another_user_cannot_serve_a_job),
#ifndef __SANITIZE_THREAD__ /* it cannot follow a child of a threaded process that starts threads */
        cmocka_unit_test(a_death_reaches_those_who_wait_on_others),
        cmocka_unit_test(the_end_of_the_ids_maker_is_noticed),
#endif
    };

    setenv("NCCL_SOCKET_IFNAME", "=lo", true);
    snprintf(job, sizeof job, "provider test %d", getpid());
    return cmocka_run_group_tests(tests, NULL, NULL);
}
