/* Hosts as people and schedulers write them, in lists and in files. */
#ifndef GC_HOSTS_HOSTFILE_H
#define GC_HOSTS_HOSTFILE_H

#include "launcher/hosts/hosts.h"

/* Add hosts written as "a,b:4,node[01-04]". An error starts with `source`. */
gpucoll_status_t gc_hosts_add_list(struct gc_hosts *hosts, const char *list, const char *source);

/* For the first, a file that names no host is an error. */
gpucoll_status_t gc_hosts_add_file(struct gc_hosts *hosts, const char *path);
gpucoll_status_t gc_hosts_add_any_of_file(struct gc_hosts *hosts, const char *path);

/* A number of slots, as text, into `*slots`, which must still be 0. */
gpucoll_status_t gc_parse_slots(const char *text, int *slots);

#endif
