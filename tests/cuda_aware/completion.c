#include "tests/cuda_aware/completion.h"

#include <sched.h>
#include <string.h>

enum { SLOTS = MAX_PENDING + 2 };

struct batch {
    int count;
    bool polls, ignores;
    MPI_Request requests[SLOTS];
    struct pending *active[SLOTS];
    MPI_Status room[SLOTS], *status, *statuses; /* the last two are the arguments */
};

static void completed(struct batch *batch, int index, const MPI_Status *status)
{
    struct pending *pending;

    CHECK(index >= 0 && index < batch->count && batch->active[index]);
    pending = batch->active[index];
    batch->active[index] = NULL;
    pending->has_status = !batch->ignores;
    pending->status = *status;
    for (int i = 0; i < LENGTH(pending->operands); i++)
        if (pending->operands[i])
            take_back(pending->operands[i]);
}

static void check_empty(const struct batch *batch, const MPI_Status *status)
{
    int count = 0;

    if (batch->ignores)
        return;
    CALL(Get_count, status, MPI_BYTE, &count);
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && count == 0);
}

static void passed(struct batch *batch, int index, const MPI_Status *status)
{
    if (batch->active[index])
        completed(batch, index, status);
    else
        check_empty(batch, status);
}

/* The ranks may outnumber the cores. */
static bool again(int done)
{
    if (!done)
        sched_yield();
    return !done;
}

static void one_by_one(struct batch *batch)
{
    for (int i = batch->count - 1, done = true; i >= 0; i--) {
        do
            batch->polls ? CALL(Test, &batch->requests[i], &done, batch->status)
                         : CALL(Wait, &batch->requests[i], batch->status);
        while (again(done));
        passed(batch, i, batch->room);
    }
}

static void by_any(struct batch *batch)
{
    for (int index, done = true;;) {
        do
            batch->polls ? CALL(Testany, batch->count, batch->requests, &index, &done, batch->status)
                         : CALL(Waitany, batch->count, batch->requests, &index, batch->status);
        while (again(done));
        if (index == MPI_UNDEFINED)
            return;
        completed(batch, index, batch->room);
    }
}

static void by_some(struct batch *batch)
{
    for (int indices[SLOTS], done = 0; done != MPI_UNDEFINED;) {
        do
            batch->polls ? CALL(Testsome, batch->count, batch->requests, &done, indices, batch->statuses)
                         : CALL(Waitsome, batch->count, batch->requests, &done, indices, batch->statuses);
        while (batch->polls && again(done));
        CHECK(done != 0);
        for (int i = 0; i < done; i++)
            completed(batch, indices[i], &batch->room[i]);
    }
}

static void all_at_once(struct batch *batch)
{
    MPI_Request before[SLOTS];
    int done = true;

    memcpy(before, batch->requests, sizeof(before));
    do {
        CHECK(!memcmp(before, batch->requests, sizeof(before)));
        batch->polls ? CALL(Testall, batch->count, batch->requests, &done, batch->statuses)
                     : CALL(Waitall, batch->count, batch->requests, batch->statuses);
    } while (again(done));
    for (int i = 0; i < batch->count; i++)
        passed(batch, i, &batch->room[i]);
}

/* The data must be there before the wait that frees the request. */
static void by_status(struct batch *batch)
{
    for (int i = 0, done; i < batch->count; i++) {
        do
            CALL(Request_get_status, batch->requests[i], &done, batch->status);
        while (again(done));
        passed(batch, i, batch->room);
        CALL(Wait, &batch->requests[i], MPI_STATUS_IGNORE);
    }
}

static void run(struct batch *batch)
{
    static const struct {
        const char *name;
        void (*run)(struct batch *);
    } ways[] = {{"each", one_by_one}, {"any", by_any}, {"some", by_some}, {"all", all_at_once}, {"status", by_status}};
    const int way = own(LENGTH(ways));

    batch->polls = own(2);
    batch->ignores = own(4) == 0;
    batch->status = batch->ignores ? MPI_STATUS_IGNORE : batch->room;
    batch->statuses = batch->ignores ? MPI_STATUSES_IGNORE : batch->room;
    note("\n  %s %s%s;", batch->polls ? "test" : "wait", ways[way].name, batch->ignores ? ", no statuses" : "");
    ways[way].run(batch);
    for (int i = 0; i < batch->count; i++)
        CHECK(!batch->active[i]);
}

void complete(struct pending *const *pending, int count)
{
    struct batch batch = {.count = count + 2};
    const int turn = own(batch.count), null = (count + turn) % batch.count, inactive = (null + 1) % batch.count;
    struct operand unused = create_operand("the inactive request's buffer", MPI_INT, 1);

    CHECK(count <= MAX_PENDING);
    batch.requests[null] = MPI_REQUEST_NULL;
    CALL(Recv_init, unused.at, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &batch.requests[inactive]);
    for (int i = 0; i < count; i++) {
        batch.requests[(i + turn) % batch.count] = pending[i]->request;
        batch.active[(i + turn) % batch.count] = pending[i]->request == MPI_REQUEST_NULL ? NULL : pending[i];
    }
    run(&batch);
    for (int i = 0; i < count; i++) {
        pending[i]->request = batch.requests[(i + turn) % batch.count];
        CHECK((pending[i]->request != MPI_REQUEST_NULL) == pending[i]->persistent);
    }
    CALL(Request_free, &batch.requests[inactive]);
    finish(&unused);
}
