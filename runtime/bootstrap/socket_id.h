/* The bytes of a gpucoll_id_t: the address of a rendezvous, with its secret. */
#ifndef GC_BOOTSTRAP_SOCKET_ID_H
#define GC_BOOTSTRAP_SOCKET_ID_H

#include "runtime/net/address.h"

/* It keeps as many of the interfaces as fit: all, if they are IPv4. */
void gc_id_pack(const struct gc_address *address, gpucoll_id_t *id);

/* False unless gc_id_pack() wrote it. The host's name is not kept, so its first IP address stands for it. */
bool gc_id_unpack(const gpucoll_id_t *id, struct gc_address *address);

#endif
