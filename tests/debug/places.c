/* Sites, places and names, and the thread that reads binaries. */
#include <dirent.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "runtime/base/wait.h"
#include "runtime/debug/errand.h"
#include "runtime/debug/libdw.h"
#include "runtime/debug/names.h"
#include "runtime/debug/site.h"

enum { LONG_MS = 600000 };

static char text[300];

static const char *describe(const struct gc_place *place)
{
    struct gc_source source;

    gc_place_resolve(place, LONG_MS, &source);
    return gc_source_format(&source, text, sizeof text);
}

static const char *describe_site(gc_site site)
{
    struct gc_place place;

    gc_site_locate(site, &place);
    return describe(&place);
}

static __attribute__((noinline)) void locate_caller(struct gc_place *place)
{
    gc_site_locate(__builtin_return_address(0), place);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void what_is_in_no_binary_is_unknown(void **state)
{
    assert_string_equal(describe_site(NULL), "");
    assert_string_equal(describe_site(&state), "");
}

static void a_line_of_a_script_has_one_site(void **state)
{
    const gc_site site = gc_site_create("step", "/home/train.py", 7);

    (void)state;
    assert_string_equal(describe_site(site), "step (train.py:7)");
    assert_ptr_equal(gc_site_create("step", "/home/train.py", 7), site);
    assert_ptr_not_equal(gc_site_create("step", "/home/train.py", 8), site);
    assert_string_equal(describe_site(gc_site_create(NULL, NULL, -1)), "");
}

static void a_long_path_keeps_its_end(void **state)
{
    char path[1000];

    (void)state;
    snprintf(path, sizeof path, "/%0900d/train.py", 0);
    assert_string_equal(describe_site(gc_site_create("step", path, 7)), "step (train.py:7)");
}

static void text_is_printable_utf8(void **state)
{
    struct gc_place place = {.line = 1, .function = "a\033[2J\n\xc2\x9b", .path = "/caf\xc3\xa9\xff\t.py"};

    (void)state;
    assert_string_equal(describe(&place), "a?[2J??? (caf\xc3\xa9??.py:1)");
    memset(&place, 'x', sizeof place);
    assert_int_equal(strlen(describe(&place)), 100 + strlen("+0x") + 16);
}

static void another_file_at_the_path_is_not_read(void **state)
{
    struct gc_place place;

    (void)state;
    locate_caller(&place);
    place.file_size++;
    assert_null(strchr(describe(&place), '('));
    assert_string_equal(describe(&(struct gc_place){.offset = 0x11aa, .path = "/nowhere/app"}), "app+0x11a9");
}

static void binaries_hold_no_descriptors(void **state)
{
    const int before = count_descriptors();
    struct gc_place place, alias;

    (void)state;
    if (!gc_libdw_load()) {
        print_message("There is no libdw.\n");
        skip();
    }
    locate_caller(&place);
    alias = place;
    /* Each spelling of the path takes a place in the cache. */
    for (int slashes = 1; slashes < 50; slashes++) {
        memset(alias.path, '/', slashes);
        snprintf(alias.path + slashes, sizeof alias.path - slashes, "proc/self/exe");
        assert_non_null(strstr(describe(&alias), __func__));
    }
    assert_int_equal(count_descriptors(), before);
}

static void symbols_become_plain_names(void **state)
{
    static const char *const names[][2] = {
        {"solve.constprop.0", "solve"},
        {"sleep@@GLIBC_2.2.5", "sleep"},
        {"__grid_MOD_solve", "solve"},
        {"grid_mp_solve_", "solve"},
        {"_QMgridPsolve", "solve"},
        {"solve_", "solve"},
        {"", ""},
        {"_Z", "_Z"},
        {"_ZN12_GLOBAL__N_15solveEv.cold", "(anonymous namespace)::solve"},
        {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
        {"_ZNK4MeshcvbEv", "Mesh::operator bool"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        gc_name_of_symbol(names[i][0], text, sizeof text);
        assert_string_equal(text, names[i][1]);
    }
}

static _Atomic uint32_t starts, is_open;

static void double_once_open(void *number)
{
    atomic_fetch_add(&starts, 1);
    gc_futex_wake(&starts);
    gc_await_change(&is_open, false, gc_deadline_in(LONG_MS));
    *(int *)number *= 2;
}

static int shared_number;
static struct gc_errand errand = {.name = "test", .run = double_once_open, .data = &shared_number, .size = sizeof(int)};

static bool runs_once_open(void)
{
    int number = 21;

    atomic_store(&is_open, true);
    gc_futex_wake(&is_open);
    return gc_errand_run(&errand, &number, gc_deadline_in(LONG_MS)) && number == 42;
}

static void a_stuck_errand_keeps_one_thread_and_spares_a_fork(void **state)
{
    int number = 1, status;
    pid_t child;

    (void)state;
    while (!atomic_load(&starts))
        assert_false(gc_errand_run(&errand, &number, gc_deadline_in(5)));
    for (int i = 0; i < 5; i++)
        assert_false(gc_errand_run(&errand, &number, gc_deadline_in(5)));
    assert_int_equal(atomic_load(&starts), 1);

    child = fork();
    if (child == 0)
        _exit(!runs_once_open());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    assert_true(runs_once_open());
    assert_int_equal(number, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_in_no_binary_is_unknown),
        cmocka_unit_test(a_line_of_a_script_has_one_site),
        cmocka_unit_test(a_long_path_keeps_its_end),
        cmocka_unit_test(text_is_printable_utf8),
        cmocka_unit_test(another_file_at_the_path_is_not_read),
        cmocka_unit_test(binaries_hold_no_descriptors),
        cmocka_unit_test(symbols_become_plain_names),
        cmocka_unit_test(a_stuck_errand_keeps_one_thread_and_spares_a_fork),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
