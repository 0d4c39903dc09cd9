#include <limits.h>
#include <stdio.h>

#include "runtime/watchdog/monitor.h"

enum { PATIENCE_FRACTION = 4 }; /* of the time that a question has waited, after which the log is read again */

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t most(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

int gc_tree_neighbours(int rank, int ranks, int neighbours[static GC_TREE_EDGES])
{
    const int64_t first = (int64_t)rank * GC_TREE_CHILDREN + 1;
    int count = 0;

    if (rank > 0)
        neighbours[count++] = (rank - 1) / GC_TREE_CHILDREN;
    for (int64_t child = first; child < first + GC_TREE_CHILDREN && child < ranks; child++)
        neighbours[count++] = (int)child;
    return count;
}

/* What to say on `edge`, from what the other edges have said. */
static struct gc_subtree_state make_state(const struct gc_monitor *monitor, const struct gc_edge *edge, uint64_t begun)
{
    struct gc_agreement *agreement = &monitor->journal->agreement;
    struct gc_subtree_state state = {atomic_load(&agreement->wanted), least(edge->wants, begun), 0,
                                     atomic_load(&agreement->compared)};
    struct gc_logged_call last;

    for (const struct gc_edge *other = monitor->tree.edges; other < monitor->tree.edges + monitor->tree.edge_count;
         other++) {
        if (other != edge) {
            state.wanted = most(state.wanted, least(other->wants, begun));
            state.count = least(state.count, other->agrees);
        }
    }
    if (gc_agreement_find(agreement, state.count, &last))
        state.hash = last.hash;
    else
        state.count = 0;
    return state;
}

static bool is_news(const struct gc_edge *edge, const struct gc_subtree_state *state)
{
    const uint64_t told = most(edge->sent.count, edge->sent.compared);

    return state->wanted > most(edge->sent.wanted, most(edge->agrees, state->compared)) ||
           (told < edge->wants && most(state->count, state->compared) > told);
}

static void tell(const struct gc_monitor *monitor, struct gc_edge *edge, uint64_t begun)
{
    const struct gc_subtree_state state = make_state(monitor, edge, begun);
    struct gc_message message;

    /* What was under way on a connection that broke is lost. */
    if (edge->welcomes != edge->neighbour->welcomes) {
        edge->welcomes = edge->neighbour->welcomes;
        edge->sent = (struct gc_subtree_state){0};
    }
    if (!edge->neighbour->connection || !is_news(edge, &state))
        return;
    gc_message_begin(&message, GC_SUBTREE_STATE, monitor->id, monitor->rank);
    message.state = edge->sent = state;
    gc_message_send(edge->neighbour->connection, edge->rank, &message);
}

/* Returns whether a neighbour waits for calls that this rank has yet to make. */
static bool advance(struct gc_monitor *monitor)
{
    struct gc_edge *const edges = monitor->tree.edges, *const end = edges + monitor->tree.edge_count;
    const uint64_t begun = gc_agreement_begun(&monitor->journal->agreement);
    uint64_t agreed = begun;
    bool behind = false;

    for (const struct gc_edge *edge = edges; edge < end; edge++)
        agreed = least(agreed, edge->agrees);
    gc_agreement_raise(&monitor->journal->agreement.compared, agreed);
    for (struct gc_edge *edge = edges; edge < end; edge++) {
        tell(monitor, edge, begun);
        behind |= edge->wants > begun;
    }
    return behind;
}

int gc_tree_tend(struct gc_monitor *monitor)
{
    struct gc_agreement *agreement = &monitor->journal->agreement;

    if (monitor->tree.edge_count == 0)
        return INT_MAX;
    /* The ring does not see a graph's calls, and the program may never ask. */
    if (gc_agreement_has_graphs(agreement))
        gc_agreement_raise(&agreement->wanted, gc_agreement_begun(agreement));
    if (!advance(monitor))
        return INT_MAX;
    return (int)least(1 + (uint64_t)(gc_net_clock() - monitor->tree.asked_at) / PATIENCE_FRACTION, INT_MAX);
}

static void send_excerpt(const struct gc_monitor *monitor, struct gc_connection *connection, int to, uint64_t last)
{
    struct gc_logged_call call;
    struct gc_message message;

    gc_message_begin(&message, GC_EXCERPT, monitor->id, monitor->rank);
    message.excerpt.last = last;
    for (uint64_t age = 0; age < GC_EXCERPT_CALLS && gc_agreement_find(&monitor->journal->agreement, last - age, &call);
         age++)
        message.excerpt.signatures[age] = call.signature;
    gc_message_send(connection, to, &message);
}

static void hear_state(struct gc_monitor *monitor, struct gc_edge *edge, struct gc_connection *connection,
                       const struct gc_subtree_state *state)
{
    struct gc_agreement *agreement = &monitor->journal->agreement;
    const uint64_t begun = gc_agreement_begun(agreement);
    struct gc_logged_call own;

    if (state->wanted > most(edge->wants, begun))
        monitor->tree.asked_at = gc_net_clock();
    edge->wants = most(edge->wants, state->wanted);
    edge->agrees = most(edge->agrees, least(state->compared, begun));
    gc_agreement_raise(&agreement->compared, least(state->compared, begun));
    if (!gc_agreement_find(agreement, state->count, &own))
        return;
    if (own.hash == state->hash)
        edge->agrees = most(edge->agrees, state->count);
    else
        send_excerpt(monitor, connection, edge->rank, state->count);
}

/* The ring has a better account of calls that were not in a graph, and gets the time to give it. */
static void hear_excerpt(const struct gc_monitor *monitor, int rank, const struct gc_excerpt *excerpt)
{
    const struct gc_roster *roster = &monitor->fault->roster;
    char ours[GC_NOTE_SIZE] = "an earlier call", theirs[GC_NOTE_SIZE] = "another", text[GC_MESSAGE_MAX];
    struct gc_logged_call own;

    for (uint64_t age = 0; age < GC_EXCERPT_CALLS && excerpt->signatures[age] &&
                           gc_agreement_find(&monitor->journal->agreement, excerpt->last - age, &own);
         age++) {
        if (own.signature != excerpt->signatures[age]) {
            monitor->formatter->describe(own.signature, ours, sizeof ours);
            monitor->formatter->describe(excerpt->signatures[age], theirs, sizeof theirs);
        }
    }
    snprintf(text, sizeof text,
             "ranks disagree in a call on communicator %s:\n  %s  %s\n  %s  %s\n"
             "Make the same calls, and launch the same graphs, in the same order on every rank.",
             gc_roster_title(roster).text, gc_roster_who(roster, monitor->rank).text, ours,
             gc_roster_who(roster, rank).text, theirs);
    gc_fault_set_pending(monitor->fault, GPUCOLL_ERR_MISMATCH, text);
}

void gc_tree_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message)
{
    for (struct gc_edge *edge = monitor->tree.edges; edge < monitor->tree.edges + monitor->tree.edge_count; edge++) {
        if (edge->rank != message->rank)
            continue;
        if (message->kind == GC_EXCERPT)
            hear_excerpt(monitor, edge->rank, &message->excerpt);
        else
            hear_state(monitor, edge, connection, &message->state);
        advance(monitor);
    }
}
