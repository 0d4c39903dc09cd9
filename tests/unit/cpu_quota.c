/* A CPU quota is found in both versions of cgroups, as hosts and containers show them. */
#include "runtime/base/cpu_quota.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int quota_of(const char *cgroups, const char *mounts)
{
    put("cgroup", cgroups);
    put("mountinfo", mounts);
    return gc_cpu_quota_from("cgroup", "mountinfo");
}

static void the_least_limit_of_all_ancestors_holds(void **state)
{
    static const char mounts[] = "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / two rw shared:4 - cgroup2 none rw\n";

    (void)state;
    assert_int_equal(mkdir("two", S_IRWXU) | mkdir("two/pod", S_IRWXU) | mkdir("two/pod/app", S_IRWXU), 0);
    put("two/pod/app/cpu.max", "max 100000\n");
    assert_int_equal(quota_of("0::/pod/app\n", mounts), INT_MAX);
    put("two/pod/cpu.max", "350000 100000\n");
    assert_int_equal(quota_of("0::/pod/app\n", mounts), 3);
    put("two/cpu.max", "5000 10000\n");
    assert_int_equal(quota_of("0::/\n", mounts), 1);
}

static void version_1_may_be_mounted_from_below_its_root(void **state)
{
    static const char mounts[] = "2 1 0:2 / two rw - cgroup2 none rw\n"
                                 "3 1 0:3 /docker/1 set rw - cgroup none rw,cpuset\n"
                                 "4 1 0:4 /docker/1 one rw - cgroup none rw,cpu,cpuacct\n";
    static const char cgroups[] = "3:cpuset:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/\n";

    (void)state;
    assert_int_equal(mkdir("one", S_IRWXU), 0);
    put("one/cpu.cfs_period_us", "100000\n");
    put("one/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(quota_of(cgroups, mounts), INT_MAX);
    put("one/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(quota_of(cgroups, mounts), 4);
    assert_int_equal(gc_cpu_quota_from("absent", "absent"), INT_MAX);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *position)
{
    (void)file, (void)kind, (void)position;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_limit_of_all_ancestors_holds),
        cmocka_unit_test(version_1_may_be_mounted_from_below_its_root),
    };
    char folder[] = "/tmp/cpu_quota.XXXXXX";
    int failed;

    if (!mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_FAILURE;
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) || failed;
}
