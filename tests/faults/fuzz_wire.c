/* Any bytes are refused, or give messages that a watchdog can act on and put into words with no harm. */
#include <string.h>

#include "collectives/call/call.h"
#include "runtime/watchdog/holdup.h"
#include "tests/faults/fuzz.h"
#include "tests/faults/simulator.h"

enum { RANKS = 4, MESSAGES_MAX = 8 };

const int fuzz_runs = 10000;

static uint64_t signature_of(size_t count)
{
    return gc_call_sign(&(struct gc_call){.kind = GC_ALLREDUCE}, count);
}

size_t fuzz_seed(unsigned index, uint8_t bytes[static FUZZ_INPUT_MAX])
{
    const enum gc_message_kind kind = index % GC_MESSAGE_KIND_COUNT;
    struct gc_message message;

    gc_message_begin(&message, kind, 0, 1);
    if (kind == GC_DIGEST || kind == GC_DIGEST_REPLY)
        message.digest = (struct gc_digest){{2}, {index}};
    else if (kind == GC_HISTORY)
        message.history.runs = (struct gc_history){2, 2, {{1, signature_of(0), 1}, {2, signature_of(1), 2}}};
    else if (kind == GC_ANSWER)
        message.answer = (struct gc_answer){GC_PRESENT, .stall = {3, .signature = signature_of(2)}, .note = "a note"};
    else if (kind == GC_SUBTREE_STATE)
        message.state = (struct gc_subtree_state){2, 1, index, 0};
    else if (kind == GC_CHANNEL_QUESTION)
        message.channel = (struct gc_channel_entry){index % 2, .number = 2};
    else if (kind == GC_EXCERPT)
        message.excerpt = (struct gc_excerpt){1, {signature_of(1)}};
    else if (kind == GC_REPORT)
        message.report = (struct gc_report){GPUCOLL_ERR_PEER, .text = "one line\nand another"};
    memcpy(bytes, &message, gc_message_size(kind));
    return gc_message_size(kind);
}

static void check_text(const char *text, size_t size)
{
    REQUIRE(strnlen(text, size) < size);
    for (; *text; text++)
        REQUIRE(*text == '\n' || ((unsigned char)*text >= ' ' && *text != '\x7f'));
}

static void diagnose(const struct gc_answer *answers)
{
    const struct gc_monitor *monitor = sim_watch(0);
    const struct gc_snapshot snapshot = {&monitor->fault->roster, RANKS, monitor->addresses, answers,
                                         .formatter = monitor->formatter};
    const int waiter = gc_snapshot_longest_waiting(&snapshot);
    struct gc_holdup holdup = {0};
    struct gc_report report;
    char status[RANKS * GC_MESSAGE_MAX];
    FILE *out = fmemopen(status, sizeof status, "w");

    gc_diagnose_mismatch(&snapshot, answers[0].divergence, &report);
    check_text(report.text, sizeof report.text);
    if (gc_diagnose_loss(&snapshot, true, &report))
        check_text(report.text, sizeof report.text);
    if (waiter >= 0) {
        gc_holdup_follow(&holdup, &snapshot, waiter);
        gc_diagnose_stall(&snapshot, waiter, &holdup, "", &report);
    }
    check_text(report.text, sizeof report.text);
    REQUIRE(out);
    gc_snapshot_print(&snapshot, out);
    fclose(out);
    check_text(status, sizeof status);
}

static void act_on(const struct gc_message *message, struct gc_answer *answer)
{
    if (message->kind == GC_REPORT)
        check_text(message->report.text, sizeof message->report.text);
    if (message->kind == GC_ANSWER)
        *answer = message->answer;
    sim_send(0, message);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct gc_settings settings = {.warn_after = 1, .name = "world"};
    static struct gc_journal journal = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static struct gc_device_log log = {.begun = {1, 3}, .calls[1] = {1, 1}};
    static const struct gc_logged_message messages[] = {{1, 1, true}, {2, 1, true}, {3, 1, false}};
    struct gc_journal first;
    struct gc_answer answers[RANKS] = {0};
    struct gc_message message;
    ssize_t taken;

    while (journal.calls[GC_HOST_CALLS].started < 3) {
        gc_journal_start(&journal, GC_HOST_CALLS, signature_of(journal.calls[GC_HOST_CALLS].started));
        gc_journal_finish(&journal, GC_HOST_CALLS);
    }
    sim_begin(RANKS, &settings, &journal);
    first = journal;
    first.agreement.log = &log;
    first.agreement.channels = gc_channels_new(&log, messages, 0, RANKS);
    sim_watch(0)->journal = &first;
    sim_join_tree(0);
    for (int i = 0; i < MESSAGES_MAX && (taken = gc_message_parse(&message, bytes, size)) > 0; i++) {
        REQUIRE((size_t)taken <= size && gc_message_parse(&(struct gc_message){0}, bytes, (size_t)taken - 1) == 0);
        act_on(&message, &answers[i % RANKS]);
        bytes += taken;
        size -= (size_t)taken;
    }
    /* A connection's buffer holds one message, so a full one must never ask for more. */
    REQUIRE(size < sizeof message || gc_message_parse(&message, bytes, size) != 0);
    check_text(sim_run(1500)->text, GC_MESSAGE_MAX);
    diagnose(answers);
    sim_end();
    gc_channels_free(first.agreement.channels);
    return 0;
}
