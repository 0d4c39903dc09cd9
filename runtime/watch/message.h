/* What watchdogs say to each other. Each kind has a fixed size, and all ranks of a job have one byte order. */
#ifndef GC_MESSAGE_H
#define GC_MESSAGE_H

#include <sys/types.h>

#include "runtime/error.h"
#include "runtime/watch/journal.h"

enum { GC_KEY_SIZE = 16 };

/* How far a rank has come, and the hash of its calls up to there. */
struct gc_digest {
    uint64_t started[GC_COMPARED], hash[GC_COMPARED];
};

enum gc_presence {
    GC_SILENT,      /* no answer came in time */
    GC_UNREACHABLE, /* the connection was refused or closed */
    GC_LEFT,        /* the process no longer has the communicator */
    GC_PRESENT,
};

enum gc_role { GC_BYSTANDER, GC_ASKING, GC_TELLING };

/* A call that has not ended. */
struct gc_stall {
    uint64_t call; /* 0 if there is none */
    uint64_t signature;
    uint32_t sequence, milliseconds;
    int64_t awaited; /* as in the journal; if it is a message, `call` is only the one before that */
};

/* One rank's state on one communicator. */
struct gc_answer {
    uint32_t presence, role;
    uint32_t lost[2];    /* whether the process of the rank before it, and of the one after it, has ended */
    uint32_t differs[2]; /* whether their calls have been found to differ from its own */
    uint32_t fault;      /* that it has had */
    uint32_t refused;    /* `note` is why its latest call was refused */
    uint64_t started[GC_SEQUENCE_COUNT], last[GC_SEQUENCE_COUNT];
    struct gc_stall stall;
    uint64_t joined;                 /* as in the journal, in the sequence of the stall */
    struct gc_stall warned;          /* the last that it warned of */
    struct gc_divergence divergence; /* that it knows of */
    uint64_t disputed;               /* its signature in the call that the question named, or 0 */
    struct gc_statement messages;    /* on the device, where a wait does not show whom it is for */
    char gpu[16];
    char note[GC_NOTE_SIZE]; /* the fault, the refusal, or where else it waits */
};

struct gc_verdict {
    uint32_t status;
    uint32_t printed;
    uint32_t fatal; /* it ends the job, whatever GPUCOLL_ON_FAULT says */
    char text[GC_MESSAGE_MAX];
};

/* X(KIND, member). HELLO opens every connection, and the others are said only after it. */
/* clang-format off */
#define GC_MESSAGES(X)      \
    X(HELLO, key)           \
    X(WELCOME, key)         \
    X(DIGEST, digest)       \
    X(DIGEST_REPLY, digest) \
    X(HISTORY, history)     \
    X(QUESTION, question)   \
    X(ANSWER, answer)       \
    X(VERDICT, verdict)
/* clang-format on */

#define X(KIND, member) GC_##KIND,
enum gc_message_kind { GC_MESSAGES(X) GC_MESSAGE_KIND_COUNT };
#undef X

struct gc_message {
    uint32_t kind;
    int32_t rank; /* the sender's */
    uint64_t communicator;
    union {
        unsigned char key[GC_KEY_SIZE];
        struct gc_digest digest;
        struct {
            uint64_t sequence;
            struct gc_history runs;
        } history;
        struct {
            struct gc_divergence divergence;
            uint64_t curious; /* no verdict will follow */
        } question;
        struct gc_answer answer;
        struct gc_verdict verdict;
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

#endif
