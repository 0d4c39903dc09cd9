/*
 * What a process tells the collector of a profile. All processes of a job have one byte order.
 *
 * After its HELLO it sends rounds, each once the one before has its RECEIPT: a BEGIN, whatever is new, and an END.
 * Totals are running sums, so they are exact whatever becomes of the events. Events show who was late. Times are
 * nanoseconds of the sender's monotonic clock, and the rounds let the collector relate that to its own.
 */
#ifndef GC_PROFILE_WIRE_H
#define GC_PROFILE_WIRE_H

#include "runtime/debug/site.h"
#include "runtime/net/connection.h"

/* It holds the address of a collector that gpurun has started. */
#define GC_COLLECTOR_VARIABLE "GPURUN_COLLECTOR"

/* The first argument that makes gpurun a collector. profiler/collector.h has the others. */
#define GC_COLLECTOR_FLAG "--internal-collector"

enum {
    GC_WIRE_VERSION = 1,
    GC_WIRE_COMMS = 1024, /* that a process can declare */
    GC_WIRE_TALLIES = 4096,
    GC_WIRE_TRACKS = 256,
    GC_WIRE_ITEMS = 256,     /* in a message */
    GC_RESOLUTION_NS = 5000, /* a shorter call, or gap between calls, needs no event */
    GC_FIRST_CALLS = 4096,   /* of a process, which all get one */
};

struct gc_hello {
    uint64_t version;
    uint64_t clock; /* equal for the processes that read one clock */
    int64_t pid;
    char host[48];
    char command[256];
};

/* A rank's communicators that nothing tells apart, such as those that it makes and frees in a loop. */
struct gc_comm_declaration {
    uint32_t index;
    int32_t rank; /* in the job */
    int32_t size, number;
    uint64_t membership;
    char name[64], members[64];
};

/* The calls of one kind that it makes on those at one site. */
struct gc_tally_declaration {
    uint32_t index, comm;
    char call[32], route[48];
    struct gc_place place;
};

enum gc_trait {
    GC_ON_DEVICE = 1,
    GC_IS_STAGED = 2,    /* device buffers went through the host */
    GC_TAKES_TURNS = 4,  /* on a GPU that ranks share without MPS */
    GC_IS_CROWDED = 8,   /* ranks outnumber CPUs */
    GC_IS_FOREIGN = 16,  /* a call of MPI's or NCCL's, and not of our own interface */
    GC_ONLY_STARTS = 32, /* its data moves after it has returned */
};

struct gc_totals {
    uint32_t tally, traits;
    uint64_t count, bytes, nanoseconds;
    uint64_t adjacent; /* collectives that came straight after another on their communicator */
};

enum gc_event_kind {
    GC_ARRIVAL, /* at a collective, at `end` */
    GC_POST,    /* of a message's end, at `end` */
    GC_SPAN,    /* a call that has ended */
};

/* What a call can wait for. */
enum gc_span_flag {
    GC_COLLECTS = 1,     /* other ranks' arrivals */
    GC_SYNCHRONIZES = 2, /* those of all */
    GC_SENDS = 4,        /* a receive */
    GC_RECEIVES = 8,     /* a send */
    GC_DETACHES = 16,    /* nothing: it begins a collective that a later wait ends */
    GC_COMPLETES = 32,   /* such a collective */
};

enum { GC_ANY_PEER = -1 };

struct gc_event {
    int64_t start, end;
    uint64_t communicator; /* the same on all ranks, for each sequence of calls */
    uint64_t bytes;
    uint32_t call; /* a collective's number in that sequence */
    int32_t peer;  /* of a message, as a rank in the job; or GC_ANY_PEER */
    uint16_t tally, track;
    uint16_t kind, flags;
};

struct gc_round_begin {
    int64_t now;
    int64_t receipt, receipt_came_at; /* the latest receipt's time, and the sender's when it came; or 0 */
};

struct gc_round_end {
    int64_t complete_to; /* no earlier event is still to come */
    uint64_t lost;       /* events and calls that could not be kept or timed */
    uint64_t is_last;
};

struct gc_receipt {
    int64_t now;
    int64_t pause_ms; /* before the next round */
};

/* X(KIND, member). OPEN_CALLS has the spans that have not ended, and replaces those of the round before. */
/* clang-format off */
#define GC_WIRE_MESSAGES(X)   \
    X(HELLO, hello)           \
    X(BEGIN, begin)           \
    X(COMM, comm)             \
    X(TALLY, tally)           \
    X(TOTALS, totals[0])      \
    X(EVENTS, events[0])      \
    X(OPEN_CALLS, events[0])  \
    X(END, end)               \
    X(RECEIPT, receipt)
/* clang-format on */

#define X(KIND, member) GC_WIRE_##KIND,
enum gc_wire_kind { GC_WIRE_MESSAGES(X) GC_WIRE_KIND_COUNT };
#undef X

struct gc_wire_message {
    uint32_t kind;
    uint32_t count; /* of totals or events; else 1 */
    union {
        struct gc_hello hello;
        struct gc_round_begin begin;
        struct gc_comm_declaration comm;
        struct gc_tally_declaration tally;
        struct gc_totals totals[GC_WIRE_ITEMS];
        struct gc_event events[GC_WIRE_ITEMS];
        struct gc_round_end end;
        struct gc_receipt receipt;
    };
};

size_t gc_wire_size(const struct gc_wire_message *message);

/* Whatever the bytes were, a message that it accepts has its indices in range and its strings ended. */
extern const struct gc_protocol gc_wire_protocol;

/* The `clock` of this process. */
uint64_t gc_wire_clock(void);

enum { GC_ADDRESS_TEXT_SIZE = 2 * sizeof(struct gc_address) + 1 };

void gc_wire_write_address(const struct gc_address *address, char text[static GC_ADDRESS_TEXT_SIZE]);
bool gc_wire_read_address(const char *text, struct gc_address *address);

#endif
