/* Sends a process's records to the collector, from the thread of net/loop.h. wire.h has the protocol. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"
#include "runtime/profile/discovery.h"
#include "runtime/profile/recorder.h"
#include "runtime/profile/records.h"

enum {
    FIRST_ROUNDS = 8, /* with nothing in them, to set the clock by */
    START_PATIENCE_MS = 10000,
    FLUSH_PATIENCE_MS = 2000,
    EXIT_PATIENCE_MS = 60000, /* the last process waits for the files */
};

static struct {
    pid_t process; /* that has tried to start */
    enum { IDLE, WANTED, CONNECTED, ENDED } state;
    struct gc_address address;
    struct gc_connection *connection;
    uint64_t begun, receipts, wanted; /* rounds; those that are wanted go out with no pause */
    bool is_leaving, has_left;
    int64_t due_at;
    int error;
    struct gc_round_begin clock;
} uplink;

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};

static void send_message(const struct gc_wire_message *message)
{
    gc_connection_send(uplink.connection, message, gc_wire_size(message));
}

static void read_command(char *text, size_t size)
{
    const int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

    for (ssize_t i = 0; i + 1 < length; i++)
        if (!text[i])
            text[i] = ' ';
    close(fd);
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_wire_message *message = heard;

    (void)context, (void)connection;
    if (!message) {
        uplink.error = errno;
        uplink.connection = NULL;
        uplink.state = ENDED;
    } else if (message->kind == GC_WIRE_RECEIPT) {
        uplink.clock = (struct gc_round_begin){.receipt = message->receipt.now, .receipt_came_at = gc_now()};
        uplink.receipts++;
        uplink.due_at = gc_net_clock() + message->receipt.pause_ms;
    }
    gc_net_wake(&service);
}

static void say_hello(void)
{
    struct gc_wire_message message = {GC_WIRE_HELLO, 1, .hello = {GC_WIRE_VERSION, gc_wire_clock(), .pid = getpid()}};

    uplink.connection = gc_connection_open(&uplink.address, &gc_wire_protocol, hear, NULL);
    uplink.error = errno;
    uplink.state = uplink.connection ? CONNECTED : ENDED;
    if (!uplink.connection)
        return;
    snprintf(message.hello.host, sizeof message.hello.host, "%.47s", gc_host_name());
    read_command(message.hello.command, sizeof message.hello.command);
    send_message(&message);
}

static void send_round(void)
{
    struct gc_wire_message message, open_calls;
    struct gc_round_end end = {.is_last = uplink.is_leaving};
    const uint64_t limit = gc_records_mark(&open_calls, &end);

    message.kind = GC_WIRE_BEGIN;
    message.count = 1;
    message.begin = uplink.clock;
    message.begin.now = gc_now();
    send_message(&message);
    while (gc_records_take_comm(&message) || gc_records_take_tally(&message))
        send_message(&message);
    for (uint32_t next = 0; gc_records_take_totals(&message, &next);)
        send_message(&message);
    while (gc_records_take_events(&message, limit))
        send_message(&message);
    if (open_calls.count)
        send_message(&open_calls);
    message.kind = GC_WIRE_END;
    message.count = 1;
    message.end = end;
    send_message(&message);
    uplink.begun++;
    uplink.has_left = uplink.is_leaving;
}

static int tend(void)
{
    if (uplink.state == WANTED)
        say_hello();
    if (uplink.state != CONNECTED)
        return GC_NET_IDLE;
    if (uplink.receipts < uplink.begun || uplink.has_left)
        return GC_NET_TICK_MS;
    if (uplink.begun >= uplink.wanted && gc_net_clock() < uplink.due_at)
        return (int)(uplink.due_at - gc_net_clock());
    send_round();
    return GC_NET_TICK_MS;
}

static void forget(void)
{
    gc_records_forget();
    memset(&uplink, 0, sizeof uplink);
}

/* With the lock held. Returns whether that many more rounds have had their receipts in time. */
static bool await_rounds(uint64_t rounds, int patience_ms)
{
    const int64_t deadline = gc_net_clock() + patience_ms;
    const uint64_t wanted = uplink.begun + rounds;

    if (wanted > uplink.wanted)
        uplink.wanted = wanted;
    gc_net_wake(&service);
    while (uplink.receipts < wanted && uplink.state != ENDED && !(uplink.has_left && uplink.receipts == uplink.begun) &&
           gc_net_clock() < deadline)
        gc_net_wait();
    return uplink.receipts >= wanted;
}

void gc_recorder_flush(void)
{
    gc_net_lock();
    await_rounds(1, FLUSH_PATIENCE_MS);
    gc_net_unlock();
}

static void leave(void)
{
    if (!gc_is_profiling() || getpid() != uplink.process)
        return;
    gc_net_lock();
    uplink.is_leaving = true;
    await_rounds(1, EXIT_PATIENCE_MS);
    gc_net_unlock();
}

static gpucoll_status_t connect_to(const struct gc_address *address)
{
    gpucoll_status_t status;

    gc_net_lock();
    status = gc_net_start(&service);
    uplink.address = *address;
    uplink.state = status ? IDLE : WANTED;
    if (!status && !await_rounds(FIRST_ROUNDS, START_PATIENCE_MS))
        status =
            gc_fail(GPUCOLL_ERR_SYSTEM, "cannot reach its collector on %s: %s.\nAllow TCP between the job's hosts.",
                    address->host, strerror(uplink.state == ENDED ? uplink.error : ETIMEDOUT));
    gc_net_unlock();
    return status;
}

static gpucoll_status_t start(const char *folder)
{
    struct gc_collector_handle collector;
    gpucoll_status_t status = gc_collector_find(folder, &collector);

    if (status)
        return status;
    status = gc_records_open() ? connect_to(&collector.address) : gc_fail_errno(ENOMEM, "record calls");
    if (collector.hold >= 0)
        close(collector.hold);
    if (!status) {
        atexit(leave);
        gc_profiling = true;
    }
    return status;
}

void gc_recorder_start(const struct gc_settings *settings)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    if (!*settings->profile)
        return;
    pthread_mutex_lock(&lock);
    if (uplink.process != getpid()) {
        uplink.process = getpid();
        if (start(settings->profile))
            gc_log(GC_LOG_WARN, "process %d on %s will be missing from the profile: %s", getpid(), gc_host_name(),
                   gpucoll_last_error());
    }
    pthread_mutex_unlock(&lock);
}
