#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/base/settings.h"

static struct gc_settings settings;

static int clear_environment(void **state)
{
    (void)state;
    for (int id = 0; id < GC_SETTING_COUNT; id++)
        unsetenv(gc_setting_table[id].name);
    return 0;
}

static const char *value_of(enum gc_setting_id id)
{
    static char text[PATH_MAX];

    return gc_settings_format(&settings, id, text, sizeof text);
}

static gpucoll_status_t load_with(enum gc_setting_id id, const char *text)
{
    clear_environment(NULL);
    setenv(gc_setting_table[id].name, text, 1);
    return gc_settings_load(&settings, NULL);
}

static void assert_refused(const gpucoll_config_t *config, const char *words)
{
    assert_int_equal(gc_settings_load(&settings, config), GPUCOLL_ERR_ARGUMENT);
    assert_non_null(strstr(gpucoll_last_error(), words));
}

static void defaults_hold_in_an_empty_environment(void **state)
{
    (void)state;
    assert_int_equal(gc_settings_load(&settings, NULL), GPUCOLL_OK);
    assert_string_equal(settings.backends, "ipc,nccl,shm,mpi");
    assert_int_equal(settings.device, GC_DEVICE_AUTO);
    assert_string_equal(settings.nccl_library, "");
    assert_false(settings.reproducible);
    assert_true(settings.warn_after == 60 && settings.timeout == 0);
    assert_int_equal(settings.on_fault, GC_ON_FAULT_ABORT);
    assert_int_equal(settings.log, GC_LOG_WARN);
    for (int id = 0; id < GC_SETTING_COUNT; id++) {
        assert_string_equal(value_of(id), gc_setting_table[id].preset);
        assert_int_equal(settings.origin[id], GC_FROM_DEFAULT);
    }
}

static void values_take_any_case_and_stray_spaces(void **state)
{
    static const struct {
        enum gc_setting_id id;
        const char *typed, *value;
    } cases[] = {
        {GC_SETTING_BACKENDS, " NCCL , Mpi\t", "nccl,mpi"},
        {GC_SETTING_BACKENDS, "mpi shm,,mpi,", "mpi,shm"},
        {GC_SETTING_DEVICE, "None", "none"},
        {GC_SETTING_DEVICE, " 010 ", "10"},
        {GC_SETTING_MPI_LIBRARY, "None ", "none"},
        {GC_SETTING_NCCL_LIBRARY, " /opt/My NCCL/lib\n", "/opt/My NCCL/lib"},
        {GC_SETTING_REPRODUCIBLE, "TRUE", "1"},
        {GC_SETTING_REPRODUCIBLE, "off", "0"},
        {GC_SETTING_WARN_AFTER, "0", "none"},
        {GC_SETTING_WARN_AFTER, "Never", "none"},
        {GC_SETTING_TIMEOUT, " .25", "0.25"},
        {GC_SETTING_TIMEOUT, "1e3", "1000"},
        {GC_SETTING_ON_FAULT, "Return ", "return"},
        {GC_SETTING_LOG, "INFO", "info"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(load_with(cases[i].id, cases[i].typed), GPUCOLL_OK);
        assert_string_equal(value_of(cases[i].id), cases[i].value);
        assert_int_equal(settings.origin[cases[i].id], GC_FROM_ENVIRONMENT);
    }
}

static void a_blank_variable_is_unset(void **state)
{
    (void)state;
    for (int id = 0; id < GC_SETTING_COUNT; id++) {
        assert_int_equal(load_with(id, " "), GPUCOLL_OK);
        assert_string_equal(value_of(id), gc_setting_table[id].preset);
        assert_int_equal(settings.origin[id], GC_FROM_DEFAULT);
    }
}

static void a_bad_value_shows_the_good_ones_and_leaves_the_default(void **state)
{
    static const struct {
        enum gc_setting_id id;
        const char *typed;
    } cases[] = {
        {GC_SETTING_BACKENDS, "shm,gloo"}, {GC_SETTING_BACKENDS, ","},     {GC_SETTING_BACKENDS, "nc"},
        {GC_SETTING_BACKENDS, "mpix"},     {GC_SETTING_DEVICE, "-1"},      {GC_SETTING_DEVICE, "4294967296"},
        {GC_SETTING_DEVICE, "0,1"},        {GC_SETTING_REPRODUCIBLE, "2"}, {GC_SETTING_TIMEOUT, "-1"},
        {GC_SETTING_TIMEOUT, "nan"},       {GC_SETTING_TIMEOUT, "1e999"},  {GC_SETTING_TIMEOUT, "0x10"},
        {GC_SETTING_TIMEOUT, "5m"},        {GC_SETTING_WARN_AFTER, "1,5"}, {GC_SETTING_WARN_AFTER, "."},
        {GC_SETTING_ON_FAULT, "%s%n"},     {GC_SETTING_LOG, "trace"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct gc_setting *setting = &gc_setting_table[cases[i].id];

        assert_int_equal(load_with(cases[i].id, cases[i].typed), GPUCOLL_ERR_ARGUMENT);
        assert_non_null(strstr(gpucoll_last_error(), setting->name));
        assert_non_null(strstr(gpucoll_last_error(), cases[i].typed));
        assert_non_null(strstr(gpucoll_last_error(), setting->accepts));
        assert_string_equal(value_of(cases[i].id), setting->preset);
    }
}

static void a_path_is_never_cut_short(void **state)
{
    char path[PATH_MAX + 1] = "";

    (void)state;
    memset(path, '/', PATH_MAX);
    assert_int_equal(load_with(GC_SETTING_NCCL_LIBRARY, path), GPUCOLL_ERR_ARGUMENT);
    assert_int_equal(load_with(GC_SETTING_NCCL_LIBRARY, path + 1), GPUCOLL_OK);
    assert_string_equal(settings.nccl_library, path + 1);
}

static void numbers_ignore_the_locale(void **state)
{
    (void)state;
    if (!setlocale(LC_ALL, "tr_TR.UTF-8") && !setlocale(LC_ALL, "de_DE.UTF-8")) {
        print_message("no locale with a decimal comma is installed\n");
        skip();
    }
    assert_int_equal(load_with(GC_SETTING_TIMEOUT, "1.5"), GPUCOLL_OK);
    assert_true(settings.timeout == 1.5);
    assert_string_equal(value_of(GC_SETTING_TIMEOUT), "1.5");
    assert_int_equal(load_with(GC_SETTING_BACKENDS, "IPC"), GPUCOLL_OK);
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}

static void a_config_wins_where_it_is_set(void **state)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    (void)state;
    setenv("GPUCOLL_BACKENDS", "wrong", 1);
    setenv("GPUCOLL_DEVICE", "3", 1);
    setenv("GPUCOLL_TIMEOUT", "7", 1);
    config.backends = "SHM";
    config.timeout = 0;
    config.name = "rows";
    assert_int_equal(gc_settings_load(&settings, &config), GPUCOLL_OK);
    assert_string_equal(settings.backends, "shm");
    assert_string_equal(settings.name, "rows");
    assert_true(settings.timeout == 0);
    assert_int_equal(settings.device, 3);
    assert_int_equal(settings.origin[GC_SETTING_TIMEOUT], GC_FROM_CONFIG);
    assert_int_equal(settings.origin[GC_SETTING_DEVICE], GC_FROM_ENVIRONMENT);
}

static void a_bad_config_names_its_field(void **state)
{
    const gpucoll_config_t unset = GPUCOLL_CONFIG_INIT;
    gpucoll_config_t config = {0};
    char name[GC_NAME_MAX + 1] = "";

    (void)state;
    assert_refused(&config, "GPUCOLL_CONFIG_INIT");
    config = unset;
    config.device = -2;
    assert_refused(&config, "config.device");
    config = unset;
    config.reproducible = 2;
    assert_refused(&config, "config.reproducible");
    config = unset;
    config.timeout = NAN;
    assert_refused(&config, "config.timeout");
    config = unset;
    config.backends = "gloo";
    assert_refused(&config, "config.backends");
    config = unset;
    config.name = memset(name, 'n', GC_NAME_MAX);
    assert_refused(&config, "config.name");
    config = unset;
    config.on_fault = 3;
    assert_refused(&config, "config.on_fault");
}

static void on_fault_counts_only_in_a_config_that_has_it(void **state)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    (void)state;
    config.on_fault = GPUCOLL_ON_FAULT_RETURN;
    assert_int_equal(gc_settings_load(&settings, &config), GPUCOLL_OK);
    assert_int_equal(settings.on_fault, GC_ON_FAULT_RETURN);
    config.size = offsetof(gpucoll_config_t, on_fault);
    assert_int_equal(gc_settings_load(&settings, &config), GPUCOLL_OK);
    assert_int_equal(settings.on_fault, GC_ON_FAULT_ABORT);
}

static void a_later_and_larger_config_works(void **state)
{
    struct {
        gpucoll_config_t known;
        int more;
    } config = {GPUCOLL_CONFIG_INIT, GPUCOLL_UNSET};

    (void)state;
    config.known.size = sizeof config;
    config.known.device = GPUCOLL_DEVICE_NONE;
    assert_int_equal(gc_settings_load(&settings, &config.known), GPUCOLL_OK);
    assert_int_equal(settings.device, GPUCOLL_DEVICE_NONE);
}

static void only_shared_settings_make_a_difference(void **state)
{
    struct gc_settings plain;

    (void)state;
    gc_settings_load(&plain, NULL);
    load_with(GC_SETTING_DEVICE, "1");
    assert_int_equal(gc_settings_difference(&plain, &settings), GC_SETTING_COUNT);
    load_with(GC_SETTING_BACKENDS, "IPC, NCCL, SHM, MPI");
    assert_int_equal(gc_settings_difference(&plain, &settings), GC_SETTING_COUNT);
    load_with(GC_SETTING_BACKENDS, "nccl,ipc,shm,mpi");
    assert_int_equal(gc_settings_difference(&plain, &settings), GC_SETTING_BACKENDS);
    load_with(GC_SETTING_REPRODUCIBLE, "1");
    assert_int_equal(gc_settings_difference(&plain, &settings), GC_SETTING_REPRODUCIBLE);
}

static void an_unknown_name_gets_the_nearest(void **state)
{
    (void)state;
    assert_string_equal(gc_settings_misspelt("GPUCOLL_BACKEND=mpi"), "GPUCOLL_BACKENDS");
    assert_string_equal(gc_settings_misspelt("GPUCOLL_TIMOUT=1"), "GPUCOLL_TIMEOUT");
    assert_string_equal(gc_settings_misspelt("GPUCOLL_NCCL"), "GPUCOLL_NCCL_LIBRARY");
    assert_string_equal(gc_settings_misspelt("GPUCOLL_NCCL_PATH"), "GPUCOLL_NCCL_LIBRARY");
    assert_string_equal(gc_settings_misspelt("GPUCOLL_LOG_LEVEL"), "GPUCOLL_LOG");
    assert_string_equal(gc_settings_misspelt("GPUCOLL_device"), "GPUCOLL_DEVICE");
    assert_null(gc_settings_misspelt("GPUCOLL_LOG=info"));
    assert_null(gc_settings_misspelt("PATH=GPUCOLL_"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, clear_environment)
    const struct CMUnitTest tests[] = {
        TEST(defaults_hold_in_an_empty_environment),
        TEST(values_take_any_case_and_stray_spaces),
        TEST(a_blank_variable_is_unset),
        TEST(a_bad_value_shows_the_good_ones_and_leaves_the_default),
        TEST(a_path_is_never_cut_short),
        TEST(numbers_ignore_the_locale),
        TEST(a_config_wins_where_it_is_set),
        TEST(a_bad_config_names_its_field),
        TEST(on_fault_counts_only_in_a_config_that_has_it),
        TEST(a_later_and_larger_config_works),
        TEST(only_shared_settings_make_a_difference),
        TEST(an_unknown_name_gets_the_nearest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
