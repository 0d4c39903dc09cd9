/* The processor time that cgroups allow this process, as in a container that is started with --cpus. */
#ifndef GC_BASE_CPU_QUOTA_H
#define GC_BASE_CPU_QUOTA_H

/* How many CPUs it may keep busy, rounded down but at least 1; INT_MAX if there is no limit. */
int gc_cpu_quota(void);

/* The same, from files in the formats of /proc/self/cgroup and /proc/self/mountinfo. */
int gc_cpu_quota_from(const char *cgroups, const char *mounts);

#endif
