/* What cmocka.h needs before it, and an assertion on the last error. */
#ifndef GC_TESTS_LAUNCHER_UNIT_H
#define GC_TESTS_LAUNCHER_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "launcher/common/strings.h"

static inline void assert_refused(gpucoll_status_t status, const char *words)
{
    if (status != GPUCOLL_ERR_ARGUMENT || !strstr(gpucoll_last_error(), words))
        fail_msg("expected an error with '%s', and got status %d: %s", words, status, gpucoll_last_error());
}

/* Frees `words`. */
static inline void assert_strings(struct gc_strings *words, const char *expected)
{
    char *text = gc_strings_join(words, ' ');

    assert_string_equal(text, expected);
    free(text);
    gc_strings_free(words);
}

#endif
