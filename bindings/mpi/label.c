#include "bindings/mpi/label.h"

#include <stdio.h>
#include <string.h>

#include "bindings/mpi/report.h"

enum { PART_SIZE = 64 };

/* A type of 0 stands for a buffer that the rank does not pass. A count is of a block, or of all of an uneven buffer. */
struct fields {
    uint64_t kind : 6, is_nonblocking : 1, op : 4, send_type : 8, send_count : 45;
    uint64_t root : 20, recv_type : 8, recv_count : 36;
};

_Static_assert(sizeof(struct fields) == 2 * sizeof(uint64_t) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the kind is in the low bits of the first word");

static uint64_t count_of(const struct gm_side *side)
{
    return (uint64_t)(side->blocks ? side->elements : side->own.count);
}

void gm_label_of(const struct gm_call *call, const struct gm_shape *shape, bool is_nonblocking, uint64_t label[2])
{
    const bool reduces = gm_collectives[call->kind].reduces;
    const struct fields fields = {
        call->kind,
        is_nonblocking,
        reduces ? gm_op_number(call->op) : 0,
        reduces || call->send.address != MPI_IN_PLACE ? shape->send.type.name : 0,
        count_of(&shape->send),
        (uint64_t)call->root,
        !reduces && call->recv.address != MPI_IN_PLACE ? shape->recv.type.name : 0,
        count_of(&shape->recv),
    };

    memcpy(label, &fields, sizeof fields);
}

static void print_amount(char text[static PART_SIZE], const char *side, struct gm_flow flow, uint64_t count,
                         unsigned type)
{
    text[0] = '\0';
    if (type)
        snprintf(text, PART_SIZE, flow.blocks == GM_UNEVEN ? " sum(%scounts)=%llu %s" : " %scount=%llu %s", side,
                 (unsigned long long)count, gm_type_name(type));
}

static void print_collective(struct fields fields, char *text, size_t size)
{
    const struct gm_collective *collective = &gm_collectives[fields.kind];
    const bool has_one_count = collective->reduces || fields.kind == GM_BCAST;
    const char *op = gm_op_name(fields.op);
    char send[PART_SIZE], recv[PART_SIZE], root[PART_SIZE] = "";

    print_amount(send, has_one_count ? "" : "send", collective->send, fields.send_count, fields.send_type);
    print_amount(recv, has_one_count ? "" : "recv", collective->recv, fields.recv_count, fields.recv_type);
    if (gm_has_root(collective))
        snprintf(root, sizeof root, " root=%d", (int)fields.root);
    snprintf(text, size, "%s%s%s%s%s%s", gm_name_of(fields.kind, fields.is_nonblocking).text, send, recv, op ? " " : "",
             op ? op : "", root);
}

void gm_label_print(const uint64_t label[2], char *text, size_t size)
{
    struct fields fields;

    memcpy(&fields, label, sizeof fields);
    if (fields.kind < GM_KINDS)
        print_collective(fields, text, size);
    else if (fields.kind == GM_NAMED)
        snprintf(text, size, "%s", (const char *)(uintptr_t)label[1]); /* NOLINT(performance-no-int-to-ptr) */
    else
        snprintf(text, size, fields.kind == GM_INIT ? "MPI_Init" : "MPI_Finalize");
}

gpucoll_site_t gm_shared_label_print(const void *context, char *text, size_t size)
{
    const struct gm_shared_label *shared = context;

    gm_label_print((uint64_t[]){shared->words[0], shared->words[1]}, text, size);
    return shared->site;
}
