/*
 * Between gpurun --status and a rank. The rank listens on an abstract socket of this name and then its process id, and
 * reads nothing. To a visitor of its own user it writes a line with a space and a process id for each rank on its host,
 * then the text to show, and closes. If it writes nothing, another rank should be asked.
 */
#ifndef GC_NET_STATUS_SOCKET_H
#define GC_NET_STATUS_SOCKET_H

#define GC_STATUS_SOCKET "gpucoll status "

#endif
