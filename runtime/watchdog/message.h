/* What watchdogs say to each other. Each kind has a fixed size, and all ranks of a job have one byte order. */
#ifndef GC_WATCHDOG_MESSAGE_H
#define GC_WATCHDOG_MESSAGE_H

#include "runtime/base/roster.h"
#include "runtime/net/connection.h"
#include "runtime/trace/journal.h"

/* How far a rank has come, and the hash of its calls up to there. */
struct gc_digest {
    uint64_t started[GC_COMPARED], hash[GC_COMPARED];
};

/* What a rank tells a neighbour in the tree. tree.h has the protocol. */
struct gc_subtree_state {
    uint64_t wanted;
    uint64_t count, hash; /* of the calls that all ranks on the sender's side have made */
    uint64_t compared;
};

enum { GC_EXCERPT_CALLS = 256 };

/* The answer to a hash that differs: the signatures of call `last` and of those before it, or 0. */
struct gc_excerpt {
    uint64_t last;
    uint64_t signatures[GC_EXCERPT_CALLS];
};

enum gc_presence {
    GC_SILENT,      /* no answer came in time */
    GC_UNREACHABLE, /* the connection was refused or closed */
    GC_LEFT,        /* the process no longer has the communicator */
    GC_PRESENT,
};

/* What has become of the connection to a neighbour. */
enum gc_loss { GC_NOT_LOST, GC_CLOSED, GC_CLOSED_AND_REFUSED };

enum gc_role { GC_NO_ROLE, GC_ASKING, GC_TELLING };

/* A call that has not ended. */
struct gc_stall {
    uint64_t call; /* 0 if there is none */
    uint64_t signature;
    uint32_t sequence, milliseconds;
    int64_t awaited; /* as in the journal; if it is a message, `call` is only the one before that */
};

static inline bool gc_stall_is_same(const struct gc_stall *a, const struct gc_stall *b)
{
    return a->call == b->call && a->sequence == b->sequence && a->awaited == b->awaited;
}

/* A rank of a communicator on which it waits. */
struct gc_wait_id {
    uint64_t communicator;
    uint64_t family; /* equal for one of the program's communicators and those of ours that serve it */
    int64_t rank;
};

enum { GC_OTHER_WAITS = 4 };

struct gc_question {
    struct gc_divergence divergence;
    uint32_t sequence;      /* in which the asker waits */
    uint16_t about_message; /* the asker has found fault with one */
    uint16_t is_survey;     /* no report will follow */
};

/* One rank's state on one communicator. */
struct gc_answer {
    uint32_t presence, role;
    uint32_t lost[2];    /* an enum gc_loss for the rank before it, and for the one after it */
    uint32_t differs[2]; /* whether their calls have been found to differ from its own */
    uint16_t failure;    /* that it has had */
    uint16_t ends_job;   /* with that, and so has seen to its report */
    uint16_t refused;    /* `note` is why its latest call was refused */
    uint16_t is_in_graph;
    uint16_t is_unchecked;   /* as in the journal */
    uint16_t is_finalizing;  /* the process has made its last call, and is ending its communicators */
    uint16_t notes_wait;     /* `note` is the first of `elsewhere` */
    uint16_t place_sequence; /* of the call that `place` belongs to */
    uint32_t elsewhere_count, elsewhere_ms;
    struct gc_wait_id elsewhere[GC_OTHER_WAITS]; /* the process's other waits, the longest first */
    uint64_t started[GC_SEQUENCE_COUNT], last[GC_SEQUENCE_COUNT];
    uint64_t logged; /* device calls, those of graphs included */
    struct gc_stall stall;
    uint64_t joined;                 /* as in the journal, in the sequence of the stall */
    struct gc_stall warned;          /* the last that it warned of */
    struct gc_divergence divergence; /* that it knows of */
    uint64_t disputed;               /* its signature in the call that the question named, or 0 */
    struct gc_p2p_summary messages;  /* on the device, where a wait does not show whom it is for */
    struct gc_place place;
    char gpu[16];
    char label[128];         /* that call or its latest in the program's own terms, if it comes through a binding */
    char note[GC_NOTE_SIZE]; /* the fault, the refusal, or where else it waits */
};

struct gc_report {
    uint32_t status;
    uint32_t printed;
    uint32_t fatal;      /* it ends the job, whatever GPUCOLL_ON_FAULT says */
    int32_t suspects[2]; /* 1 + the ranks that are absent or differ, or 0 */
    char text[GC_MESSAGE_MAX];
};

enum gc_holdup_end {
    GC_HAS_MOVED,      /* a wait has ended meanwhile, or could not be followed */
    GC_LEADS_ON,       /* to `next` */
    GC_ALL_HAVE_COME,  /* no rank is behind */
    GC_CYCLE,          /* the ranks wait for each other */
    GC_CULPRIT,        /* waits for nobody */
    GC_SILENT_CULPRIT, /* does not answer */
};

enum { GC_HOPS_MAX = 16 };

/* A chain of waits, as far as it has been followed. Zeroed, it has not begun. holdup.h says how it grows. */
struct gc_holdup {
    uint32_t end, steps;
    uint32_t hops, firm_from; /* from that hop on, each rank was absent, and no mere guess */
    struct gc_hop {
        uint64_t family, process;
    } trail[GC_HOPS_MAX];
    struct gc_address address; /* of the next rank, or the culprit */
    struct gc_wait_id next;
    uint64_t key; /* equal for chains with one cause */
    struct gc_process culprit;
    char culprits[512]; /* all that are like it; or else, those that the first rank waits for */
    char text[1536];    /* a line for each step, and what the culprit is doing */
};

/* For the right to print a report. */
struct gc_claim {
    uint64_t key;
    uint32_t milliseconds; /* of the wait; 0 for a report that ends the job */
    uint32_t is_granted;
};

enum { GC_STACK_SIZE = 1536 };

/* X(KIND, member). WELCOME is never sent: it stands for a connection that has come up. */
/* clang-format off */
#define GC_MESSAGES(X)           \
    X(WELCOME, to)               \
    X(DIGEST, digest)            \
    X(DIGEST_REPLY, digest)      \
    X(HISTORY, history)          \
    X(SUBTREE_STATE, state)      \
    X(EXCERPT, excerpt)          \
    X(CHANNEL_QUESTION, channel) \
    X(CHANNEL_REPLY, channel)    \
    X(QUESTION, question)        \
    X(ANSWER, answer)            \
    X(REPORT, report)            \
    X(HOLDUP_QUESTION, holdup)   \
    X(HOLDUP, holdup)            \
    X(CLAIM, claim)              \
    X(CLAIM_REPLY, claim)        \
    X(STACK_QUESTION, to)        \
    X(STACK, stack)
/* clang-format on */

#define X(KIND, member) GC_##KIND,
enum gc_message_kind { GC_MESSAGES(X) GC_MESSAGE_KIND_COUNT };
#undef X

struct gc_message {
    uint32_t kind;
    int32_t rank; /* the sender's */
    uint64_t communicator;
    int64_t to; /* a process may hold several ranks of a communicator, on threads */
    union {
        struct gc_digest digest;
        struct gc_subtree_state state;
        struct gc_excerpt excerpt;
        struct gc_channel_entry channel;
        struct {
            uint64_t sequence;
            struct gc_history runs;
        } history;
        struct gc_question question;
        struct gc_answer answer;
        struct gc_report report;
        struct gc_holdup holdup;
        struct gc_claim claim;
        char stack[GC_STACK_SIZE];
    };
};

/* Fill in the header and zero the body, which costs less than zeroing all that the union could hold. */
void gc_message_begin(struct gc_message *message, enum gc_message_kind kind, uint64_t communicator, int rank);

size_t gc_message_size(enum gc_message_kind kind);

/*
 * Read one message from the start of `bytes`, and return its size: 0 if more must come first, or -1 if it is none of
 * ours. Whatever the bytes were, its enumerations are then in range, and its strings ended and free of control codes.
 */
ssize_t gc_message_parse(struct gc_message *message, const void *bytes, size_t size);

extern const struct gc_protocol gc_watchdog_protocol;

static inline void gc_message_send(struct gc_connection *connection, int to, struct gc_message *message)
{
    message->to = to;
    gc_connection_send(connection, message, gc_message_size(message->kind));
}

#endif
