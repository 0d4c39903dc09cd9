#include "bindings/mpi/request.h"

#include <gpucoll_handles.h>
#include <pthread.h>
#include <stdlib.h>

#include "bindings/mpi/wrap.h"

enum { FIRST_BITS = 8 };

struct queue {
    struct gm_request *first, **end;
};

atomic_size_t gm_tracked_requests, gm_orphaned_requests;

/* MPI may call back into us while it is held. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static struct gm_request *first_buckets[1 << FIRST_BITS], **buckets = first_buckets;
static unsigned bits = FIRST_BITS;
static struct queue readers = {NULL, &readers.first}, writers = {NULL, &writers.first}; /* the orphans */
static bool is_reaping;

static struct gm_request **bucket_of(MPI_Request handle)
{
    return &buckets[gm_hash((uintptr_t)handle, bits)];
}

static void link_in(struct gm_request *request)
{
    struct gm_request **bucket = bucket_of(request->handle);

    request->next = *bucket;
    *bucket = request;
}

/* With no memory for that, the chains grow instead. */
static void grow(void)
{
    const size_t count = (size_t)1 << bits;
    struct gm_request **old = buckets, **larger = calloc(2 * count, sizeof(struct gm_request *));

    if (!larger)
        return;
    buckets = larger;
    bits++;
    for (size_t i = 0; i < count; i++) {
        for (struct gm_request *request; (request = old[i]) != NULL; link_in(request))
            old[i] = request->next;
    }
    if (old != first_buckets)
        free(old);
}

static struct gm_request **find(MPI_Request handle)
{
    struct gm_request **link = bucket_of(handle);

    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

bool gm_requests_take(int count, const MPI_Request *handles, struct gm_request **requests)
{
    size_t taken = 0;

    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++) {
        struct gm_request **link = find(handles[i]);

        requests[i] = *link;
        if (*link) {
            *link = (*link)->next;
            taken++;
        }
    }
    atomic_store_explicit(&gm_tracked_requests, gm_tracked_requests - taken, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
    return taken > 0;
}

void gm_requests_put_back(int count, struct gm_request *const *requests)
{
    size_t tracked;

    pthread_mutex_lock(&lock);
    tracked = gm_tracked_requests;
    for (int i = 0; i < count; i++) {
        if (requests[i]) {
            link_in(requests[i]);
            tracked++;
        }
    }
    atomic_store_explicit(&gm_tracked_requests, tracked, memory_order_relaxed);
    if (tracked >> bits)
        grow();
    pthread_mutex_unlock(&lock);
}

MPI_Request gm_request_find_running(MPI_Request handle)
{
    const struct gm_request *request;

    pthread_mutex_lock(&lock);
    request = *find(handle);
    if (request)
        handle = gm_request_running(request);
    pthread_mutex_unlock(&lock);
    return handle;
}

int gm_request_track(struct gm_request *request, int code, const MPI_Request *handle)
{
    if (code != MPI_SUCCESS) {
        request->ops->destroy(request);
        return code;
    }
    request->handle = *handle;
    request->state = request->ops->start ? GM_INACTIVE : GM_ACTIVE;
    gm_requests_put_back(1, &request);
    return code;
}

void gm_request_finish(struct gm_request *request, MPI_Status *status, int code)
{
    if (request->state == GM_ACTIVE) {
        request->state = GM_FINISHED;
        if (request->ops->finish)
            request->outcome = request->ops->finish(request, status, code);
    }
    if (request->outcome.bytes)
        PMPI_Status_set_elements_x(status, MPI_BYTE, request->outcome.bytes);
}

int gm_request_raise(MPI_Comm comm, int error)
{
    return gm_raise(comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, error);
}

/* This leaves MPI's request as it is. */
static bool finish_if_done(struct gm_request *request)
{
    MPI_Status status;
    int done = 0, code;

    if (request->state != GM_ACTIVE)
        return true;
    if (request->ops->advance)
        request->ops->advance(request, false);
    code = GM_MPI(Request_get_status)(gm_request_running(request), &done, &status);
    if (done)
        gm_request_finish(request, &status, code);
    return done;
}

int gm_request_track_unless_done(struct gm_request *request, int code, const MPI_Request *handle)
{
    if (code != MPI_SUCCESS)
        return gm_request_track(request, code, handle);
    request->handle = *handle;
    request->state = GM_ACTIVE;
    if (!finish_if_done(request))
        return gm_request_track(request, code, handle);
    if (request->outcome.error)
        code = gm_request_raise(request->comm, request->outcome.error);
    request->ops->destroy(request);
    return code;
}

static void push(struct queue *queue, struct gm_request *request)
{
    request->next = NULL;
    *queue->end = request;
    queue->end = &request->next;
}

static struct gm_request *pop(struct queue *queue)
{
    struct gm_request *request = queue->first;

    queue->first = request->next;
    if (!queue->first)
        queue->end = &queue->first;
    return request;
}

static void free_handles(struct gm_request *request)
{
    if (request->is_replaced)
        GM_MPI(Request_free)(&request->substitute);
    GM_MPI(Request_free)(&request->handle);
}

static bool free_if_done(struct gm_request *request)
{
    if (!finish_if_done(request))
        return false;
    if (request->outcome.error)
        gm_request_raise(request->comm, request->outcome.error);
    free_handles(request);
    request->ops->destroy(request);
    return true;
}

void gm_request_abandon(struct gm_request *request)
{
    if (free_if_done(request))
        return;
    pthread_mutex_lock(&lock);
    push(request->writes ? &writers : &readers, request);
    gm_orphaned_requests++;
    pthread_mutex_unlock(&lock);
}

/* Try the first, and make it the last if it is not done. */
static bool reap_one(struct queue *queue)
{
    struct gm_request *request = pop(queue);

    if (!free_if_done(request)) {
        push(queue, request);
        return false;
    }
    gm_orphaned_requests--;
    return true;
}

static size_t length_of(const struct queue *queue)
{
    size_t length = 0;

    for (const struct gm_request *request = queue->first; request; request = request->next)
        length++;
    return length;
}

/* The program may be about to read what any writer has brought. A reader only holds memory, so a few are tried. */
void gm_orphans_reap(void)
{
    if (gpucoll_thread_is_helper())
        return;
    pthread_mutex_lock(&lock);
    if (!is_reaping) {
        is_reaping = true;
        for (size_t left = length_of(&writers); left > 0; left--)
            reap_one(&writers);
        while (readers.first && reap_one(&readers))
            continue;
        is_reaping = false;
    }
    pthread_mutex_unlock(&lock);
}

/* Whether any of `comm` is left. */
static bool reap_of(struct queue *queue, MPI_Comm comm)
{
    bool is_left = false;

    for (size_t left = length_of(queue); left > 0; left--) {
        if (queue->first->comm == comm)
            is_left |= !reap_one(queue);
        else
            push(queue, pop(queue));
    }
    return is_left;
}

void gm_orphans_finish(MPI_Comm comm)
{
    for (bool is_left = true; is_left;) {
        pthread_mutex_lock(&lock);
        is_reaping = true;
        is_left = reap_of(&writers, comm);
        is_left |= reap_of(&readers, comm);
        is_reaping = false;
        pthread_mutex_unlock(&lock);
    }
}

static void visit_chain(struct gm_request *request, void (*visit)(struct gm_request *, const void *),
                        const void *context)
{
    for (struct gm_request *next; request; request = next) {
        next = request->next;
        visit(request, context);
    }
}

static void visit_all(void (*visit)(struct gm_request *, const void *), const void *context)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; gm_tracked_requests && i < (size_t)1 << bits; i++)
        visit_chain(buckets[i], visit, context);
    visit_chain(readers.first, visit, context);
    visit_chain(writers.first, visit, context);
    pthread_mutex_unlock(&lock);
}

struct choice {
    bool (*is_chosen)(const struct gm_request *, const void *);
    const void *context;
};

static void finish_if_chosen(struct gm_request *request, const void *context)
{
    const struct choice *choice = context;

    while (choice->is_chosen(request, choice->context) && !finish_if_done(request))
        continue;
}

void gm_requests_finish_early(bool (*is_chosen)(const struct gm_request *, const void *), const void *context)
{
    visit_all(finish_if_chosen, &(struct choice){is_chosen, context});
}

static void forget_comm(struct gm_request *request, const void *comm)
{
    if (request->comm == *(const MPI_Comm *)comm)
        request->comm = MPI_COMM_NULL;
}

void gm_requests_forget_comm(MPI_Comm comm)
{
    visit_all(forget_comm, &comm);
}

static void hand_over(struct gm_request *request, const void *unused)
{
    (void)unused;
    finish_if_done(request);
    free_handles(request);
}

/* They stay in their queues, since MPI may use their memory until it has ended. */
void gm_orphans_hand_over(void)
{
    gm_orphaned_requests = 0;
    visit_chain(readers.first, hand_over, NULL);
    visit_chain(writers.first, hand_over, NULL);
}

static void destroy(struct gm_request *request, const void *unused)
{
    (void)unused;
    request->ops->destroy(request);
}

void gm_requests_free(void)
{
    visit_chain(readers.first, destroy, NULL);
    visit_chain(writers.first, destroy, NULL);
    readers = (struct queue){NULL, &readers.first};
    writers = (struct queue){NULL, &writers.first};
}
