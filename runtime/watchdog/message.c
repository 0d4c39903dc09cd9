#include "runtime/watchdog/message.h"

#include <string.h>

size_t gc_message_size(enum gc_message_kind kind)
{
#define X(KIND, member) offsetof(struct gc_message, member) + sizeof((struct gc_message *)NULL)->member,
    static const size_t sizes[] = {GC_MESSAGES(X)};
#undef X

    return sizes[kind];
}

void gc_message_begin(struct gc_message *message, enum gc_message_kind kind, uint64_t communicator, int rank)
{
    memset(message, 0, gc_message_size(kind));
    message->kind = kind;
    message->rank = rank;
    message->communicator = communicator;
}

static bool accept_answer(struct gc_answer *answer)
{
    gc_tidy_text(answer->gpu, sizeof answer->gpu);
    gc_tidy_text(answer->label, sizeof answer->label);
    gc_tidy_text(answer->note, sizeof answer->note);
    gc_tidy_text(answer->place.function, sizeof answer->place.function);
    gc_tidy_text(answer->place.path, sizeof answer->place.path);
    return answer->elsewhere_count <= GC_OTHER_WAITS && answer->presence <= GC_PRESENT && answer->role <= GC_TELLING &&
           answer->failure <= GPUCOLL_ERR_SYSTEM && answer->stall.sequence < GC_SEQUENCE_COUNT &&
           answer->divergence.sequence < GC_COMPARED && answer->messages.count <= GC_P2P_SUMMARY_ROWS;
}

static bool accept_holdup(struct gc_holdup *holdup)
{
    gc_tidy_text(holdup->address.host, sizeof holdup->address.host);
    gc_tidy_text(holdup->culprit.host, sizeof holdup->culprit.host);
    gc_tidy_text(holdup->culprits, sizeof holdup->culprits);
    gc_tidy_text(holdup->text, sizeof holdup->text);
    return holdup->end <= GC_SILENT_CULPRIT && holdup->hops <= GC_HOPS_MAX &&
           holdup->address.interfaces.count <= GC_INTERFACES_MAX;
}

static bool accept_body(struct gc_message *message)
{
    switch (message->kind) {
    case GC_HISTORY:
        return message->history.sequence < GC_COMPARED && message->history.runs.count <= GC_RUNS;
    case GC_QUESTION:
        return message->question.divergence.sequence < GC_COMPARED && message->question.sequence < GC_SEQUENCE_COUNT;
    case GC_ANSWER:
        return accept_answer(&message->answer);
    case GC_REPORT:
        gc_tidy_text(message->report.text, sizeof message->report.text);
        return message->report.status >= GPUCOLL_ERR_MISMATCH && message->report.status <= GPUCOLL_ERR_TIMEOUT;
    case GC_HOLDUP_QUESTION:
    case GC_HOLDUP:
        return accept_holdup(&message->holdup);
    case GC_STACK:
        gc_tidy_text(message->stack, sizeof message->stack);
        return true;
    default:
        return true;
    }
}

ssize_t gc_message_parse(struct gc_message *message, const void *bytes, size_t size)
{
    size_t whole;

    if (size < sizeof message->kind)
        return 0;
    memcpy(&message->kind, bytes, sizeof message->kind);
    if (message->kind >= GC_MESSAGE_KIND_COUNT)
        return -1;
    whole = gc_message_size(message->kind);
    if (size < whole)
        return 0;
    memcpy(message, bytes, whole);
    return accept_body(message) ? (ssize_t)whole : -1;
}

static ssize_t parse(void *message, const void *bytes, size_t size)
{
    return gc_message_parse(message, bytes, size);
}

_Static_assert(sizeof(struct gc_message) <= GC_LARGEST_MESSAGE, "a connection must have room for any message");

static const struct gc_message welcome = {.kind = GC_WELCOME};
const struct gc_protocol gc_watchdog_protocol = {sizeof(struct gc_message), parse, &welcome};
