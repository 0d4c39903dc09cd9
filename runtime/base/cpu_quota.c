#include "runtime/base/cpu_quota.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The process's place in the hierarchy that has the CPU controller. */
struct cgroup {
    char path[PATH_MAX];
    bool is_version_1;
};

static bool lists_cpu(char *list)
{
    for (const char *name; (name = strsep(&list, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* A line is "ID:CONTROLLERS:PATH". Version 2 lists no controllers, and has those that version 1 has not taken. */
static void find_cgroup(FILE *file, struct cgroup *cgroup)
{
    char line[PATH_MAX];

    while (!cgroup->is_version_1 && fgets(line, sizeof line, file)) {
        char *rest = strchrnul(line, ':'), *controllers;

        rest += *rest == ':';
        controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        if (!*controllers || (cgroup->is_version_1 = lists_cpu(controllers)))
            snprintf(cgroup->path, sizeof cgroup->path, "%s", strsep(&rest, "\n"));
    }
}

/* Number `index` of the words in a file. "max", or a file that is absent, gives 0. */
static long read_number(const char *folder, const char *name, int index)
{
    char path[2 * PATH_MAX + NAME_MAX], words[2][32] = {"", ""};
    FILE *file;

    snprintf(path, sizeof path, "%s/%s", folder, name);
    file = fopen(path, "re");
    if (file && fscanf(file, "%31s %31s", words[0], words[1]) <= index)
        words[index][0] = '\0';
    if (file)
        fclose(file);
    return strtol(words[index], NULL, 10);
}

/* The least limit on the way from the cgroup up to the mount point. */
static int least_limit(const char *mount, const char *below, bool is_version_1)
{
    char folder[2 * PATH_MAX];
    char *end = folder + snprintf(folder, sizeof folder, "%s%s", mount, below);
    long least = INT_MAX;

    for (; end && end >= folder + strlen(mount); end = strrchr(folder, '/')) {
        long quota, period;

        *end = '\0';
        quota = read_number(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
        period = read_number(folder, is_version_1 ? "cpu.cfs_period_us" : "cpu.max", !is_version_1);
        if (quota > 0 && period > 0 && quota / period < least)
            least = quota / period;
    }
    return least > 0 ? (int)least : 1;
}

/* A container's mount may show only the part of the hierarchy that lies below its `root`. */
static int read_limit(FILE *mounts, const struct cgroup *cgroup)
{
    char line[PATH_MAX], root[PATH_MAX], mount[PATH_MAX], type[16], options[256];

    while (fgets(line, sizeof line, mounts)) {
        const char *tail = strstr(line, " - ");
        size_t hidden;

        if (!tail || sscanf(line, "%*s %*s %*s %4095s %4095s", root, mount) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strcmp(type, cgroup->is_version_1 ? "cgroup" : "cgroup2") == 0 &&
            (!cgroup->is_version_1 || lists_cpu(options)) && strncmp(cgroup->path, root, hidden) == 0)
            return least_limit(mount, cgroup->path + hidden, cgroup->is_version_1);
    }
    return INT_MAX;
}

int gc_cpu_quota_from(const char *cgroups, const char *mounts)
{
    struct cgroup cgroup = {"", false};
    FILE *file = fopen(cgroups, "re");
    int cpus = INT_MAX;

    if (file) {
        find_cgroup(file, &cgroup);
        fclose(file);
    }
    if (*cgroup.path && (file = fopen(mounts, "re")) != NULL) {
        cpus = read_limit(file, &cgroup);
        fclose(file);
    }
    return cpus;
}

static int own_quota;

static void read_own_quota(void)
{
    own_quota = gc_cpu_quota_from("/proc/self/cgroup", "/proc/self/mountinfo");
}

int gc_cpu_quota(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_own_quota);
    return own_quota;
}
