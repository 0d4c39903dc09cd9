/* A host's IP addresses: which to offer to other hosts, and in what order to try theirs. */
#ifndef GC_NET_INTERFACES_H
#define GC_NET_INTERFACES_H

#include <netinet/in.h>
#include <stdbool.h>

enum { GC_INTERFACES_MAX = 16, GC_MAPPED_BYTES = 12 /* before an IPv4 address in its IPv6 form */ };

struct gc_interfaces {
    struct in6_addr ips[GC_INTERFACES_MAX]; /* IPv4 in its mapped form */
    uint8_t prefixes[GC_INTERFACES_MAX];    /* bits */
    uint32_t count;
};

/* This host's that NCCL_SOCKET_IFNAME allows: IPv4 before IPv6, and the bridges of containers last. */
void gc_interfaces_list(struct gc_interfaces *own, bool with_ipv6);

/* `filter` is in NCCL's syntax: prefixes with commas, after ^ to leave those out, and then = for whole names. */
bool gc_interface_matches(const char *filter, const char *name);

/*
 * Put the indices of `theirs` in the order to try them: those on a subnet of ours, with number `hint` leading them,
 * then those that need a router, and last those that we have too, which probably lead back here.
 */
void gc_interfaces_order(const struct gc_interfaces *own, const struct gc_interfaces *theirs, int hint,
                         uint8_t order[static GC_INTERFACES_MAX]);

/* The index of `ip`, or -1. */
int gc_interfaces_find(const struct gc_interfaces *interfaces, const struct in6_addr *ip);

/* From either family of socket address. */
struct in6_addr gc_ip_of(const struct sockaddr *address);

/* Whether any interface of this host has it. */
bool gc_ip_is_own(const struct in6_addr *ip);

struct in6_addr gc_ip_from_ipv4(const void *four_bytes);

#endif
