/*
 * TCP ports for the servers that frameworks start in rank 0. The program must be able to bind them in any way, so
 * gpurun cannot hold the ports themselves. It takes them from below the range that Linux hands out unasked, and keeps
 * other jobs off them with an abstract socket, which has the scope of a port and ends with its process.
 */
#ifndef GC_COMMON_PORTS_H
#define GC_COMMON_PORTS_H

#include <stdbool.h>

/* A job's ports are consecutive. These count from its first. */
enum { GC_PORT_TORCH, GC_PORT_JAX, GC_PORT_CUPY, GC_PORT_COUNT };

/* The first port of those that `job` tries first. */
int gc_ports_preferred(const char *job);

/* Claim the ports from `first` on, until this process ends. False if one is in use, or another job has them. */
bool gc_ports_claim(int first);

/* Claim any that are free, and return the first of them, or 0 if there are none. */
int gc_ports_claim_any(const char *job);

#endif
