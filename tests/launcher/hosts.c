#include "launcher/hosts/hosts.h"

#include <sys/mman.h>
#include <unistd.h>

#include "launcher/hosts/hostfile.h"
#include "launcher/hosts/slurm.h"
#include "tests/launcher/unit.h"

static gpucoll_status_t read_bytes(struct gc_hosts *hosts, const char *bytes, size_t size)
{
    const int fd = memfd_create("hosts", 0);
    char path[32];
    gpucoll_status_t status;

    *hosts = (struct gc_hosts){.own_name = "me.example"};
    assert_int_equal(write(fd, bytes, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    status = gc_hosts_add_file(hosts, path);
    close(fd);
    return status;
}

static void assert_filled(struct gc_hosts *hosts, int ranks, const char *expected)
{
    struct gc_strings layout = {0};

    assert_int_equal(gc_hosts_fill(hosts, ranks), GPUCOLL_OK);
    for (int i = 0; i < hosts->count; i++)
        gc_strings_add(&layout, "%s%s=%d", hosts->items[i]->name, hosts->items[i]->counted ? "" : "?",
                       hosts->items[i]->ranks);
    assert_strings(&layout, expected);
    gc_hosts_free(hosts);
}

static void assert_layout(const char *text, int ranks, const char *expected)
{
    struct gc_hosts hosts;

    assert_int_equal(read_bytes(&hosts, text, strlen(text)), GPUCOLL_OK);
    assert_filled(&hosts, ranks, expected);
}

static void assert_bad(const char *text, const char *words)
{
    struct gc_hosts hosts;

    assert_refused(read_bytes(&hosts, text, strlen(text)), words);
    gc_hosts_free(&hosts);
}

static void every_usual_form_is_read(void **state)
{
    (void)state;
    assert_layout("a slots=4\nb:2\nc\n", 0, "a=4 b=2 c?=1");
    assert_layout("a\nb\nA\na", 0, "a=3 b?=1");
    assert_layout("\xef\xbb\xbf# ours\r\n\r\n\ta\tslots = 2 # two\r\nb : 3\r", 0, "a=2 b=3");
    assert_layout("n[08-10]:2,r[1,3]x[1-2]", 0, "n08=2 n09=2 n10=2 r1x1?=1 r1x2?=1 r3x1?=1 r3x2?=1");
    assert_layout("a 2 all.q@a UNDEFINED\nb\t3\na 1 b.q@a 0,0:0,1\nc cpu=2", 0, "a=3 b=3 c=2");
    assert_layout("me@a:2\njo.doe@b slots=3\nc user=me", 0, "a=2 b=3 c?=1");
    assert_layout("FD00:0::2 slots=2\nme@[fd00::2]:4\n[fd00::3]\nfd00::4 2\n::1", 0,
                  "fd00::2=6 fd00::3?=1 fd00::4=2 ::1?=1");
}

static void this_host_is_one_under_all_its_names(void **state)
{
    (void)state;
    assert_layout("me:1\nmen:1\nME.example:2\nlocalhost:4\nme.other:1", 0, "me=7 men=1 me.other=1");
}

static void a_short_name_joins_its_one_full_name(void **state)
{
    struct gc_hosts hosts = {.own_name = "me"};

    (void)state;
    assert_layout("a:1\nb:1\nA.x.org:1\na.x:1", 0, "a=3 b=1");
    assert_layout("a.x:1\na.y:1\na.x:1\n10.0.0.1:1\n10.0.0.2:1", 0, "a.x=2 a.y=1 10.0.0.1=1 10.0.0.2=1");
    assert_bad("a\na.x\na.y", ":3: \"a\" stands for more than one host");
    assert_bad("a.x\na.y\na", ":3: \"a\" stands for more than one host");
    assert_int_equal(gc_hosts_add_list(&hosts, "me.x,localhost,me,me.x.org", "-H"), GPUCOLL_OK);
    assert_int_equal(hosts.count, 1);
    assert_refused(gc_hosts_add_list(&hosts, "me.y", "-H"), "\"me\" stands for more than one host");
    gc_hosts_free(&hosts);
}

static void ranks_fill_hosts_in_order_and_a_surplus_is_shared(void **state)
{
    (void)state;
    assert_layout("a:4\nb:2\nc:2", 5, "a=4 b=1");
    assert_layout("a:4\nb:2", 14, "a=9 b=5");
    assert_layout("a slots=1 max_slots=2\nb:1", 7, "a=2 b=5");
}

static void a_mistake_gets_its_line_and_cause(void **state)
{
    struct gc_hosts hosts;

    (void)state;
    assert_bad("a\n\nb slots=x", ":3: \"x\" is no number of slots");
    assert_bad("a\r\nb:0", ":2: \"0\" is no number of slots");
    assert_bad("a:2 slots=2", "given twice");
    assert_bad("a b", "\"b\" after the host");
    assert_bad("a:2:3", "no IPv6 address");
    assert_bad("me@a\nyou@a", "two users");
    assert_bad("n[4-1]", "no range");
    assert_bad("n[1-4", "no range");
    assert_bad("# nothing\n", "names no host");
    assert_refused(read_bytes(&hosts,
                              "\xff\xfe"
                              "a\0\n\0",
                              6),
                   "UTF-16");
    gc_hosts_free(&hosts);
}

static void a_name_is_never_an_option_or_shell_text(void **state)
{
    (void)state;
    assert_bad("-v", "no host name");
    assert_bad("a;b", "no host name");
    assert_bad("a$(b)", "no host name");
    assert_bad("-v@a", "no user name");
    assert_bad("a user=$b", "no user name");
    assert_bad("+n0", "no host name");
}

static void too_much_is_refused(void **state)
{
    struct gc_hosts hosts;

    (void)state;
    assert_bad("n[0-999999999]", "100,000 hosts");
    assert_bad("a:99999999999999999999", "1,000,000 ranks");
    assert_bad("a:600000\nb:600000", "1,000,000 ranks");
    assert_int_equal(read_bytes(&hosts, "a max_slots=2", strlen("a max_slots=2")), GPUCOLL_OK);
    assert_refused(gc_hosts_fill(&hosts, 3), "allow only 2");
    gc_hosts_free(&hosts);
}

static void an_allocation_gives_hosts_and_the_tasks_that_it_asked_for(void **state)
{
    struct gc_hosts hosts = {0};

    (void)state;
    setenv("SLURM_JOB_NODELIST", "n[1-2],big", 1);
    setenv("SLURM_TASKS_PER_NODE", "2(x2),5", 1);
    setenv("SLURM_NTASKS", "9", 1);
    assert_int_equal(gc_slurm_add_hosts(&hosts), GPUCOLL_OK);
    assert_filled(&hosts, 0, "n1=2 n2=2 big=5");
    unsetenv("SLURM_NTASKS");
    unsetenv("SLURM_NTASKS_PER_NODE");
    assert_int_equal(gc_slurm_add_hosts(&hosts), GPUCOLL_OK);
    assert_filled(&hosts, 0, "n1?=1 n2?=1 big?=1");
    assert_int_equal(gc_slurm_count_at("2(x2),5", 3), 0);
    assert_int_equal(gc_slurm_count_at("two", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_usual_form_is_read),
        cmocka_unit_test(this_host_is_one_under_all_its_names),
        cmocka_unit_test(a_short_name_joins_its_one_full_name),
        cmocka_unit_test(ranks_fill_hosts_in_order_and_a_surplus_is_shared),
        cmocka_unit_test(a_mistake_gets_its_line_and_cause),
        cmocka_unit_test(a_name_is_never_an_option_or_shell_text),
        cmocka_unit_test(too_much_is_refused),
        cmocka_unit_test(an_allocation_gives_hosts_and_the_tasks_that_it_asked_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
