#include "bindings/mpi/label.h"

#include <stdio.h>

#include "bindings/mpi/report.h"

enum { PART_SIZE = 64 };

static struct gm_amount amount_of(const struct gm_side *side, bool is_passed)
{
    return (struct gm_amount){side->blocks ? side->elements : side->own.count, is_passed ? side->type.name : NULL};
}

struct gm_label gm_label_of(const struct gm_call *call, const struct gm_shape *shape)
{
    const bool reduces = gm_collectives[call->kind].reduces;

    return (struct gm_label){(int)call->kind,
                             call->root,
                             reduces ? gm_op_name(call->op) : NULL,
                             amount_of(&shape->send, reduces || call->send.address != MPI_IN_PLACE),
                             amount_of(&shape->recv, !reduces && call->recv.address != MPI_IN_PLACE),
                             false};
}

static void print_amount(char text[static PART_SIZE], const char *side, struct gm_flow flow, struct gm_amount amount)
{
    text[0] = '\0';
    if (amount.type)
        snprintf(text, PART_SIZE, flow.blocks == GM_UNEVEN ? " sum(%scounts)=%lld %s" : " %scount=%lld %s", side,
                 (long long)amount.count, amount.type);
}

void gm_label_print(const void *context, char *text, size_t size)
{
    const struct gm_shared_label *label = context;
    const int kind = label->kind;
    const char *op = label->op;
    const struct gm_collective *collective;
    char send[PART_SIZE], recv[PART_SIZE], root[PART_SIZE] = "";
    bool has_one_count;

    if (kind >= GM_KINDS) {
        snprintf(text, size, kind == GM_INIT ? "MPI_Init" : "MPI_Finalize");
        return;
    }
    collective = &gm_collectives[kind];
    has_one_count = collective->reduces || kind == GM_BCAST;
    print_amount(send, has_one_count ? "" : "send", collective->send,
                 (struct gm_amount){label->send_count, label->send_type});
    print_amount(recv, has_one_count ? "" : "recv", collective->recv,
                 (struct gm_amount){label->recv_count, label->recv_type});
    if (collective->send.who == GM_ROOT || collective->recv.who == GM_ROOT)
        snprintf(root, sizeof root, " root=%d", label->root);
    snprintf(text, size, "%s%s%s%s%s%s", gm_name_of(kind, label->is_nonblocking).text, send, recv, op ? " " : "",
             op ? op : "", root);
}
