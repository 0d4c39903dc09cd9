/* Which frames of a stack are shown. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/debug/outline.h"

static struct gc_place frames[64];
static struct gc_outline outline;

/* A letter stands for a frame's file. */
static int fill(const char *letters)
{
    static const char *const paths[128] = {
        ['a'] = "/home/app",
        ['c'] = "/lib/libc.so.6",
        ['g'] = "/lib/libgpucoll.so.0",
        ['m'] = "/lib/libmpi.so.40",
        ['i'] = "/bin/python3",
        ['s'] = "/home/train.py",
        ['p'] = "/env/site-packages/torch/nn.py",
        ['?'] = "",
    };
    int count = 0;

    outline.count = 0;
    for (; letters[count]; count++) {
        frames[count].offset = letters[count] != '?';
        snprintf(frames[count].path, sizeof frames[count].path, "%s", paths[(int)letters[count]]);
    }
    return count;
}

static const char *shown(void)
{
    static char text[128];
    int used = 0;

    text[0] = '\0';
    for (int i = 0; i < outline.count; i++)
        used += snprintf(text + used, sizeof text - used, i ? " %d" : "%d", (int)(outline.frames[i] - frames));
    return text;
}

static void a_run_in_the_system_shows_as_its_entry_point(void **state)
{
    (void)state;
    gc_outline_add_native(&outline, frames, fill("?cmgaamgacca"), NULL);
    assert_string_equal(shown(), "3 4 5 7 8");
}

static void an_exit_handler_keeps_its_call_of_exit(void **state)
{
    (void)state;
    gc_outline_add_native(&outline, frames, fill("cgcccca"), NULL);
    assert_string_equal(shown(), "3");
}

static void few_frames_show_above_the_interpreter(void **state)
{
    (void)state;
    gc_outline_add_native(&outline, frames, fill("caiiaiicci"), "/bin/python3");
    assert_string_equal(shown(), "0 1");
    gc_outline_add_native(&outline, frames, fill("aaaaaaiicci"), "/bin/python3");
    assert_string_equal(shown(), "0 1 2 3");
}

static void a_script_comes_before_its_packages(void **state)
{
    (void)state;
    gc_outline_add_python(&outline, frames, fill("ppppppppppppppspps"));
    assert_string_equal(shown(), "0 1 2 3 4 5 6 7 8 9 14 17");
    gc_outline_add_python(&outline, frames, fill("ppssssssssssssss"));
    assert_string_equal(shown(), "0 2 3 4 5 6 7 8 9 10 11 12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_in_the_system_shows_as_its_entry_point),
        cmocka_unit_test(an_exit_handler_keeps_its_call_of_exit),
        cmocka_unit_test(few_frames_show_above_the_interpreter),
        cmocka_unit_test(a_script_comes_before_its_packages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
