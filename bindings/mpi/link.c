#include "bindings/mpi/link.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SLOTS_BYTES = GM_SLOTS * sizeof(struct gm_slot), SOCKET_TYPE = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* What goes with a descriptor: first the sender's rank with the slots, and then each slot's number with its block. */
struct note {
    size_t number, bytes;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static struct {
    int listener, rank, device;
    uint64_t job, gpu[2];
    struct gm_link *outgoing, *incoming;
} links = {.listener = -1};

static bool send_descriptor(int socket, struct note note, int fd)
{
    union control control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){&note, sizeof note},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};

    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)sizeof note;
}

/* -1 if none is waiting. */
static int receive_descriptor(int socket, struct note *note)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){note, sizeof *note},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1;

    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) == (ssize_t)sizeof *note && CMSG_FIRSTHDR(&message))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

/* An abstract name leaves no file behind. It has the GPU in it, so only a rank on the same one is found. */
static struct sockaddr_un address_of(int rank)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
             "gpucoll-mpi-%016" PRIx64 "-%016" PRIx64 "%016" PRIx64 "-%d", links.job, links.gpu[0], links.gpu[1], rank);
    return address;
}

static bool is_same_user(int socket)
{
    struct ucred peer;

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == geteuid();
}

void gm_links_open(uint64_t job, int rank, int device)
{
    struct sockaddr_un address;
    int listener;

    links.job = job;
    links.rank = rank;
    links.device = device;
    if (!gm_shared_blocks_identify(device, links.gpu) || (listener = socket(AF_UNIX, SOCKET_TYPE, 0)) < 0)
        return;
    address = address_of(rank);
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0)
        links.listener = listener;
    else
        close(listener);
}

/* It takes over the socket. NULL on failure. */
static struct gm_link *create_link(int socket)
{
    struct gm_link *link = is_same_user(socket) ? calloc(1, sizeof *link) : NULL;

    if (link)
        *link = (struct gm_link){.peer = MPI_UNDEFINED, .socket = socket};
    else
        close(socket);
    return link;
}

static void destroy_link(struct gm_link *link)
{
    for (int slot = 0; slot < GM_SLOTS; slot++)
        gm_shared_block_free(&link->blocks[slot]);
    if (link->slots)
        munmap(link->slots, SLOTS_BYTES);
    close(link->socket);
    free(link);
}

void gm_links_close(void)
{
    for (struct gm_link *link; (link = links.outgoing) != NULL; destroy_link(link))
        links.outgoing = link->next;
    for (struct gm_link *link; (link = links.incoming) != NULL; destroy_link(link))
        links.incoming = link->next;
    if (links.listener >= 0)
        close(links.listener);
    links.listener = -1;
}

static bool map_slots(struct gm_link *link, int fd)
{
    void *slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    link->slots = slots == MAP_FAILED ? NULL : slots;
    return link->slots != NULL;
}

static struct gm_link *find(struct gm_link *link, int rank)
{
    while (link && (link->peer != rank || !link->slots))
        link = link->next;
    return link;
}

struct gm_link *gm_link_find(int rank)
{
    return find(links.outgoing, rank);
}

static struct gm_link *connect_to(int rank)
{
    const struct sockaddr_un address = address_of(rank);
    const int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (fd < 0)
        return NULL;
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return create_link(fd);
    close(fd);
    return NULL;
}

static bool share_slots(struct gm_link *link)
{
    const int fd = memfd_create("gpucoll slots", MFD_CLOEXEC);
    bool is_shared;

    if (fd < 0)
        return false;
    is_shared = ftruncate(fd, SLOTS_BYTES) == 0 && map_slots(link, fd) &&
                send_descriptor(link->socket, (struct note){.number = (size_t)links.rank}, fd);
    close(fd);
    return is_shared;
}

struct gm_link *gm_link_to(int rank)
{
    struct gm_link *link = gm_link_find(rank);

    if (link || links.listener < 0 || (link = connect_to(rank)) == NULL)
        return link;
    if (!share_slots(link)) {
        destroy_link(link);
        return NULL;
    }
    link->peer = rank;
    link->next = links.outgoing;
    return links.outgoing = link;
}

/* A sender that has only just connected may not have passed its slots yet. */
static void learn_sender(struct gm_link *link)
{
    struct note note;
    const int fd = receive_descriptor(link->socket, &note);

    if (fd < 0)
        return;
    link->peer = (int)note.number;
    map_slots(link, fd);
    close(fd);
}

struct gm_link *gm_links_incoming(void)
{
    for (int fd;
         links.listener >= 0 && (fd = accept4(links.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct gm_link *link = create_link(fd);

        if (link) {
            link->next = links.incoming;
            links.incoming = link;
        }
    }
    for (struct gm_link *link = links.incoming; link; link = link->next) {
        if (link->peer == MPI_UNDEFINED)
            learn_sender(link);
    }
    return links.incoming;
}

struct gm_link *gm_link_from(int rank)
{
    return find(gm_links_incoming(), rank);
}

static bool enlarge(struct gm_link *link, int slot, size_t bytes)
{
    struct gm_shared_block larger;
    const int fd = gm_shared_block_create(&larger, links.device, bytes, &link->blocks[slot]);
    bool is_sent;

    if (fd < 0)
        return false;
    is_sent = send_descriptor(link->socket, (struct note){(size_t)slot, larger.bytes}, fd);
    close(fd);
    gm_shared_block_free(is_sent ? &link->blocks[slot] : &larger);
    if (is_sent) {
        link->blocks[slot] = larger;
        link->slots[slot].capacity = larger.bytes;
    }
    return is_sent;
}

/* The smallest that has room, or else the largest, which then grows. */
struct gm_slot *gm_link_free_slot(struct gm_link *link, size_t bytes)
{
    struct gm_slot *best = NULL;

    for (struct gm_slot *slot = link->slots; slot < link->slots + GM_SLOTS; slot++) {
        if (atomic_load(&slot->is_used))
            continue;
        if (!best || (best->capacity < bytes ? slot->capacity > best->capacity
                                             : slot->capacity >= bytes && slot->capacity < best->capacity))
            best = slot;
    }
    return best && (best->capacity >= bytes || enlarge(link, (int)(best - link->slots), bytes)) ? best : NULL;
}

const char *gm_link_map(struct gm_link *link, int slot)
{
    while (link->blocks[slot].bytes != link->slots[slot].capacity) {
        struct note note;
        const int fd = receive_descriptor(link->socket, &note);

        if (fd < 0)
            return NULL;
        gm_shared_block_free(&link->blocks[note.number % GM_SLOTS]);
        gm_shared_block_import(&link->blocks[note.number % GM_SLOTS], links.device, note.bytes, fd);
        close(fd);
    }
    return link->blocks[slot].base;
}
