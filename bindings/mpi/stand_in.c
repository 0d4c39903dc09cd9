#include "bindings/mpi/stand_in.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>

#include "bindings/mpi/link.h"
#include "bindings/mpi/report.h"

enum { LENGTHS = (GM_STAND_IN_MAX - GM_STAND_IN_MIN) / (2 * GM_STAND_IN_STEP) };

/* The first bytes of a stand-in. A receive that is too short for all may have enough of the token. */
struct header {
    uint64_t token, secret;
};

enum { LEAST_TOKEN_BYTES = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the links too */

/* Both are random. The name is visible to other users, and the secret tells a stand-in from data. */
static struct {
    uint64_t name, secret;
} job;

atomic_int gm_stand_in_holds;
static int world_rank, world_size;
static int home; /* the GPU of the slots, once we are accepting */
static bool is_retired[LENGTHS];

void gm_stand_ins_begin(void)
{
    PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &world_size);
    if (world_rank == 0 && getrandom(&job, sizeof job, GRND_NONBLOCK) != (ssize_t)sizeof job)
        job.secret = 0;
    PMPI_Bcast(&job, sizeof job, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void gm_stand_ins_end(void)
{
    job.secret = 0;
    gm_links_close();
}

void gm_stand_ins_accept(int device)
{
    if (atomic_load(&gm_stand_in_holds) != 0 || !job.secret)
        return;
    pthread_mutex_lock(&lock);
    if (atomic_compare_exchange_strong(&gm_stand_in_holds, &(int){0}, GM_ACCEPTING)) {
        home = device;
        gm_links_open(job.name, world_rank, device);
    }
    pthread_mutex_unlock(&lock);
}

bool gm_stand_ins_hold_off(void)
{
    int seen = atomic_load(&gm_stand_in_holds);

    while (seen != GM_ACCEPTING && !atomic_compare_exchange_weak(&gm_stand_in_holds, &seen, seen + 1))
        continue;
    return seen != GM_ACCEPTING;
}

void gm_stand_ins_allow(void)
{
    atomic_fetch_sub(&gm_stand_in_holds, 1);
}

/* MPI_UNDEFINED if it is not in our world, or if an argument is for MPI to refuse. */
static int world_rank_of(MPI_Comm comm, int rank)
{
    MPI_Group group, world;
    int is_inter = 0, size = 0, found = MPI_UNDEFINED;

    if (!comm || comm == MPI_COMM_NULL || rank < 0)
        return MPI_UNDEFINED;
    if (comm == MPI_COMM_WORLD)
        return rank;
    PMPI_Comm_test_inter(comm, &is_inter);
    if ((is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group) != MPI_SUCCESS)
        return MPI_UNDEFINED;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &size);
    if (rank < size)
        PMPI_Group_translate_ranks(group, 1, &rank, world, &found);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return found;
}

static int index_of(int length)
{
    return (length - GM_STAND_IN_MIN) / (2 * GM_STAND_IN_STEP);
}

/* The slot whose stand-in is under way with this length and tag, or NULL. */
static struct gm_slot *find_slot(const struct gm_link *link, int length, int tag)
{
    for (int i = 0; link && i < GM_SLOTS; i++) {
        struct gm_slot *slot = &link->slots[i];

        if (atomic_load(&slot->is_used) && slot->length == length && slot->tag == tag)
            return slot;
    }
    return NULL;
}

void gm_stand_ins_retire(const struct gm_message *message, int length)
{
    const int peer = gm_stand_ins_are_accepted() ? world_rank_of(message->comm, message->peer) : MPI_UNDEFINED;
    struct gm_slot *slot;

    pthread_mutex_lock(&lock);
    is_retired[index_of(length)] = true;
    slot = find_slot(gm_link_find(peer), length, message->tag);
    if (slot && (slot->comm != message->comm || !pthread_equal(slot->thread, pthread_self())))
        slot->twin = GM_UNORDERED_TWIN;
    else if (slot && slot->twin == GM_NO_TWIN)
        slot->twin = GM_LATER_TWIN;
    pthread_mutex_unlock(&lock);
}

/* A slot keeps its length until that is retired. A link gives each length out once. */
static bool renew_length(struct gm_link *link, struct gm_slot *slot)
{
    while (!slot->length || is_retired[index_of(slot->length)]) {
        if (link->lengths_given == LENGTHS)
            return false;
        slot->length = GM_STAND_IN_MIN + (2 * link->lengths_given++ + 1) * GM_STAND_IN_STEP;
    }
    return true;
}

/* It is new in the job, and none of its bytes is likely to be that of other data. */
static uint64_t next_token(void)
{
    static uint64_t count;
    const uint64_t number = (++count * (uint64_t)world_size + (uint64_t)world_rank) * UINT64_C(0x9e3779b97f4a7c15);

    return htole64(number + job.secret);
}

static struct gm_slot *claim(struct gm_link *link, const struct gm_message *message, size_t bytes)
{
    struct gm_slot *slot = link ? gm_link_free_slot(link, bytes) : NULL;

    if (!slot || !renew_length(link, slot))
        return NULL;
    slot->tag = message->tag;
    slot->comm = message->comm;
    slot->thread = pthread_self();
    slot->bytes = bytes;
    slot->token = next_token();
    slot->twin = GM_NO_TWIN;
    slot->is_matched = false;
    atomic_store(&slot->is_used, true);
    return slot;
}

struct gm_slot *gm_stand_in_write(const struct gm_message *message, const struct gm_piece *piece, size_t *length)
{
    const int peer = gm_stand_ins_are_accepted() ? world_rank_of(message->comm, message->peer) : MPI_UNDEFINED;
    struct gm_link *link = NULL;
    struct gm_slot *slot = NULL;
    struct header header;

    if (peer == MPI_UNDEFINED || !gm_cuda_enter(piece->device))
        return NULL;
    pthread_mutex_lock(&lock);
    if (piece->device == home) {
        link = gm_link_to(peer);
        slot = claim(link, message, piece->bytes);
    }
    pthread_mutex_unlock(&lock);
    gm_cuda_leave();
    if (!slot)
        return NULL;
    header = (struct header){slot->token, job.secret};
    if (gm_piece_pack(piece, link->blocks[slot - link->slots].base, home, piece->bytes) != MPI_SUCCESS) {
        gm_stand_in_withdraw(slot);
        return NULL;
    }
    memcpy(piece->packed, &header, sizeof header);
    *length = (size_t)slot->length;
    gm_report_message(GM_ON_DEVICE);
    return slot;
}

void gm_stand_in_withdraw(struct gm_slot *slot)
{
    atomic_store(&slot->is_used, false);
}

/* The slot that waits with a token that starts with `bytes` of the header's, and its link. Or NULL. */
static struct gm_slot *find_token(const struct header *header, size_t bytes, struct gm_link **found)
{
    for (struct gm_link *link = gm_links_incoming(); link; link = link->next) {
        for (int i = 0; link->slots && i < GM_SLOTS; i++) {
            const bool is_used = atomic_load(&link->slots[i].is_used);
            const uint64_t token = link->slots[i].token;

            if (is_used && memcmp(&token, header, bytes < sizeof token ? bytes : sizeof token) == 0) {
                *found = link;
                return &link->slots[i];
            }
        }
    }
    return NULL;
}

/* If none is, we need not read a host buffer. After MPI_Request_free, the program may be done with that by now. */
static bool any_is_under_way(void)
{
    bool is_found;

    pthread_mutex_lock(&lock);
    is_found = find_token(&(struct header){0}, 0, &(struct gm_link *){NULL}) != NULL;
    pthread_mutex_unlock(&lock);
    return is_found;
}

static int copy_from_slot(struct gm_link *link, int slot, const struct gm_piece *piece, size_t bytes)
{
    const char *data;

    if ((piece->device != home && !gm_cuda_revive(home)) || !gm_cuda_enter(home))
        return MPI_ERR_OTHER;
    pthread_mutex_lock(&lock);
    data = gm_link_map(link, slot);
    pthread_mutex_unlock(&lock);
    gm_cuda_leave();
    if (data)
        return gm_piece_unpack(piece, data, home, bytes);
    gm_log(GM_LOG_ERROR, "cannot map the device memory in which rank %d has sent a message. See `ulimit -n` and `-v`.",
           link->peer);
    return MPI_ERR_OTHER;
}

bool gm_stand_in_read(const struct gm_piece *piece, size_t bytes, bool is_truncated, struct gm_outcome *outcome)
{
    const size_t seen = bytes < sizeof(struct header) ? bytes : sizeof(struct header);
    struct header header = {0};
    struct gm_link *link;
    struct gm_slot *slot;

    if (!gm_stand_ins_are_accepted() || (is_truncated ? seen < LEAST_TOKEN_BYTES : bytes <= GM_STAND_IN_MIN))
        return false;
    if (piece->packed)
        memcpy(&header, piece->packed, seen);
    else if (!any_is_under_way() || gm_piece_pack(piece, &header, GM_HOST, seen) != MPI_SUCCESS)
        return false;
    if (seen == sizeof header && header.secret != job.secret)
        return false;
    pthread_mutex_lock(&lock);
    slot = find_token(&header, seen, &link);
    pthread_mutex_unlock(&lock);
    if (!slot)
        return false;
    bytes = slot->bytes < piece->bytes ? slot->bytes : piece->bytes;
    outcome->bytes = (MPI_Count)bytes;
    outcome->error = copy_from_slot(link, (int)(slot - link->slots), piece, bytes);
    if (!outcome->error && bytes < slot->bytes)
        outcome->error = MPI_ERR_TRUNCATE;
    atomic_store(&slot->is_used, false);
    return true;
}

static struct gm_slot *unmatched_slot(int sender, int length, int tag)
{
    struct gm_slot *slot;

    pthread_mutex_lock(&lock);
    slot = find_slot(gm_link_from(sender), length, tag);
    pthread_mutex_unlock(&lock);
    return slot && !slot->is_matched ? slot : NULL;
}

static int refuse_probe(MPI_Comm comm, const MPI_Status *status)
{
    gm_log(GM_LOG_ERROR,
           "a probe cannot tell two messages from rank %d with tag %d apart: a large one that stays on the GPU, and "
           "one that another thread or communicator has sent.\nGive them different tags.",
           status->MPI_SOURCE, status->MPI_TAG);
    return gm_raise(comm, MPI_ERR_OTHER);
}

int gm_stand_in_probed(MPI_Comm comm, bool matches, void (*finish_matched)(const struct gm_message *),
                       MPI_Status *status)
{
    MPI_Count length = 0;
    struct gm_slot *slot;
    int sender;

    if (!gm_stand_ins_are_accepted() || PMPI_Get_elements_x(status, MPI_BYTE, &length) != MPI_SUCCESS ||
        !gm_is_stand_in_length(length))
        return MPI_SUCCESS;
    sender = world_rank_of(comm, status->MPI_SOURCE);
    slot = unmatched_slot(sender, (int)length, status->MPI_TAG);
    if (slot && slot->twin != GM_NO_TWIN) {
        finish_matched(&(struct gm_message){.peer = status->MPI_SOURCE, .tag = status->MPI_TAG, .comm = comm});
        slot = unmatched_slot(sender, (int)length, status->MPI_TAG);
    }
    if (!slot)
        return MPI_SUCCESS;
    if (slot->twin == GM_UNORDERED_TWIN)
        return refuse_probe(comm, status);
    slot->is_matched = matches;
    return PMPI_Status_set_elements_x(status, MPI_BYTE, (MPI_Count)slot->bytes);
}
