/* The library's rendezvous, with simulated ranks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/bootstrap/socket_rendezvous.h"
#include "tests/sockets/fake_net.h"

enum { RANKS = 10000, RANKS_PER_HOST = 8, PEERS_MAX = 64, PORT = 7 };

static struct gc_address rendezvous = {.name = 1};

static const struct gc_progress *join(int rank, int size, bool with_port)
{
    const struct gc_contact contact = {
        {.name = (uint64_t)rank, .network = (uint64_t)rank / RANKS_PER_HOST, .port = with_port ? PORT : 0}, 1};

    return &fake_net_visit(&(struct gc_socket_message){GC_JOIN, .join = {contact, rank, size}})->progress;
}

static void acknowledge(struct gc_connection *connection)
{
    connection->hear(connection->context, connection, &(struct gc_socket_message){.kind = GC_RECEIPT});
    fake_net_tend();
}

static int open_rendezvous(void **state)
{
    (void)state;
    fake_net.most_open = 0;
    return (int)gc_rendezvous_open(&rendezvous, false);
}

static int end_rendezvous(void **state)
{
    (void)state;
    gc_rendezvous_flush(&rendezvous, true);
    return fake_net.open;
}

/* Whoever a rank is told of is told of it too, so these are all that it talks to. */
static void check_peers(int rank, const struct gc_progress *progress)
{
    uint32_t count = 0;

    assert_int_equal(progress->phase, GC_COMPLETE);
    for (int distance = 1; distance < RANKS; distance *= 2, count += 2) {
        assert_int_equal(progress->peers[count].address.name, (rank + distance) % RANKS);
        assert_int_equal(progress->peers[count + 1].address.name, (rank + RANKS - distance) % RANKS);
        assert_int_equal(progress->peers[count].address.port, PORT);
    }
    assert_int_equal(progress->peer_count, count);
    assert_in_range(count + 1, 1, PEERS_MAX);
}

static void no_process_talks_to_many_at_once(void **state)
{
    static int times_told[RANKS];

    (void)state;
    /* Those on the rendezvous's own host come with no port. */
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(join(rank, RANKS, rank >= RANKS_PER_HOST)->phase, GC_GATHERING);
    for (fake_net_tend(); fake_net.connections; acknowledge(fake_net.connections)) {
        const struct gc_connection *connection = fake_net.connections;
        const int rank = (int)connection->to.name;

        if (connection->sent.progress.phase == GC_NEEDS_PORT) {
            assert_in_range(rank, 0, RANKS_PER_HOST - 1);
            join(rank, RANKS, true);
        } else {
            check_peers(rank, &connection->sent.progress);
            times_told[rank]++;
        }
    }
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(times_told[rank], 1);
    assert_null(fake_net.listener);
    printf("the rendezvous had at most %d connections\n", fake_net.most_open);
    assert_in_range(fake_net.most_open, 1, PEERS_MAX);
}

static void ranks_on_one_host_are_asked_for_no_port(void **state)
{
    (void)state;
    assert_string_equal(join(2, 5, false)->text, "ranks 0-1,3-4");
    assert_string_equal(join(2, 5, false)->text, "ranks 0-1,3-4");
    assert_int_equal(join(4, 5, false)->first_present, 2);
    assert_int_equal(join(0, 5, false)->first_present, 0);
    assert_string_equal(join(1, 5, false)->text, "rank 3");
    assert_int_equal(join(3, 5, false)->phase, GC_COMPLETE);
}

static void a_rank_that_cannot_be_told_may_still_ask(void **state)
{
    (void)state;
    join(0, 2, false);
    join(1, 2, false);
    fake_net_tend();
    fake_net_break(fake_net.connections, EHOSTUNREACH);
    acknowledge(fake_net.connections);
    assert_int_equal(join(1, 2, false)->phase, GC_COMPLETE);
    assert_int_equal(join(1, 3, false)->phase, GC_USED);
    fake_net.now += 100000;
    fake_net_tend();
    assert_null(fake_net.listener);
}

static void a_rank_that_leaves_before_it_has_a_port_fails_the_rest(void **state)
{
    (void)state;
    join(0, RANKS, false);
    join(RANKS_PER_HOST, RANKS, true);
    fake_net_tend();
    fake_net_break(fake_net.connections, ECONNREFUSED);
    assert_int_equal(join(1, RANKS, false)->status, GPUCOLL_ERR_PEER);
    assert_non_null(strstr(join(1, RANKS, false)->text, "rank 0 "));
}

static void a_rendezvous_that_its_ranks_have_given_up_ends(void **state)
{
    (void)state;
    join(1, 3, false);
    fake_net.now += 20000;
    fake_net_tend();
    acknowledge(fake_net.connections);
    assert_int_equal(join(1, 3, false)->phase, GC_GATHERING);
    for (int i = 0; i < 3; i++) {
        fake_net.now += 100000;
        fake_net_tend();
        if (fake_net.connections)
            fake_net_break(fake_net.connections, ECONNREFUSED);
    }
    fake_net.now += 100000;
    fake_net_tend();
    assert_null(fake_net.listener);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_rendezvous, end_rendezvous)
    const struct CMUnitTest tests[] = {
        TEST(no_process_talks_to_many_at_once),
        TEST(ranks_on_one_host_are_asked_for_no_port),
        TEST(a_rank_that_cannot_be_told_may_still_ask),
        TEST(a_rank_that_leaves_before_it_has_a_port_fails_the_rest),
        TEST(a_rendezvous_that_its_ranks_have_given_up_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
