/* The calls that start, complete, cancel and free requests. Those of which request.c has no record are MPI's alone. */
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/quiet.h"
#include "bindings/mpi/request.h"
#include "bindings/mpi/waits.h"
#include "bindings/mpi/watch.h"
#include "bindings/mpi/wrap.h"

#define HAS_MPI_4_1 (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)

enum { FEW = 32 };

/* The arguments of any wait or test. A pointer that the call lacks is NULL. */
struct completion {
    enum { ONE, ALL, ANY, SOME } form;
    enum mode { WAIT, TEST, PEEK } mode;
    int count;
    MPI_Request *handles;
    MPI_Status *statuses;
    int *done, *which, *ended;
};

static int call_mpi(const struct completion *c, enum mode mode)
{
    if (mode == PEEK && c->form == ONE)
        return GM_MPI(Request_get_status)(*c->handles, c->done, c->statuses);
#if HAS_MPI_4_1
    if (mode == PEEK && c->form == ALL)
        return GM_MPI(Request_get_status_all)(c->count, c->handles, c->done, c->statuses);
    if (mode == PEEK && c->form == ANY)
        return GM_MPI(Request_get_status_any)(c->count, c->handles, c->which, c->done, c->statuses);
    if (mode == PEEK)
        return GM_MPI(Request_get_status_some)(c->count, c->handles, c->ended, c->which, c->statuses);
#endif
    if (c->form == ONE)
        return mode == WAIT ? GM_MPI(Wait)(c->handles, c->statuses) : GM_MPI(Test)(c->handles, c->done, c->statuses);
    if (c->form == ALL)
        return mode == WAIT ? GM_MPI(Waitall)(c->count, c->handles, c->statuses)
                            : GM_MPI(Testall)(c->count, c->handles, c->done, c->statuses);
    if (c->form == ANY)
        return mode == WAIT ? GM_MPI(Waitany)(c->count, c->handles, c->which, c->statuses)
                            : GM_MPI(Testany)(c->count, c->handles, c->which, c->done, c->statuses);
    return (mode == WAIT ? GM_MPI(Waitsome) : GM_MPI(Testsome))(c->count, c->handles, c->ended, c->which, c->statuses);
}

static bool has_one_status(const struct completion *c)
{
    return c->form == ONE || c->form == ANY;
}

static bool ignores_statuses(const struct completion *c)
{
    /* NOLINTNEXTLINE(bugprone-branch-clone): MPI does not promise that they are equal */
    return c->statuses == (has_one_status(c) ? MPI_STATUS_IGNORE : MPI_STATUSES_IGNORE);
}

static bool has_all_arguments(const struct completion *c)
{
    return c->count > 0 && c->handles && (c->statuses || ignores_statuses(c)) &&
           (c->done || c->mode == WAIT || c->form == SOME) && (c->which || c->form == ONE || c->form == ALL) &&
           (c->ended || c->form != SOME);
}

/* Returns whether all the work that is ours is done. */
static bool advance(const struct completion *c, struct gm_request *const *requests)
{
    const bool may_block = c->mode == WAIT && (c->form == ALL || c->count == 1);
    bool is_done = true;

    for (int i = 0; i < c->count; i++) {
        if (requests[i] && requests[i]->ops->advance && !requests[i]->ops->advance(requests[i], may_block))
            is_done = false;
    }
    return is_done;
}

/* MPI's wait would not notice that our work has ended, so it is called only once there is none. */
static int make_progress(const struct completion *c, struct gm_request *const *requests)
{
    while (!advance(c, requests) && c->mode == WAIT) {
        const int code = call_mpi(c, TEST);

        if (code != MPI_SUCCESS || (c->form == ANY ? *c->done : *c->ended != 0))
            return code;
    }
    return call_mpi(c, c->mode);
}

/* How many statuses the call may have filled. */
static int count_statuses(const struct completion *c, int code)
{
    if (c->form == ONE)
        return c->mode == WAIT || *c->done;
    if (c->form == ANY)
        return *c->which != MPI_UNDEFINED;
    if (code != MPI_SUCCESS && gm_class_of(code) != MPI_ERR_IN_STATUS)
        return 0;
    if (c->form == SOME)
        return *c->ended == MPI_UNDEFINED ? 0 : *c->ended;
    return c->mode == WAIT || *c->done || code != MPI_SUCCESS ? c->count : 0;
}

/* Add an error of ours, of the operation whose status is `place` of `filled`, to the call's `code`. */
static int add_error(const struct completion *c, const struct gm_request *request, int place, int filled, int code)
{
    if (has_one_status(c))
        return gm_request_raise(request->comm, request->outcome.error);
    for (int i = 0; code == MPI_SUCCESS && i < filled; i++)
        c->statuses[i].MPI_ERROR = MPI_SUCCESS;
    c->statuses[place].MPI_ERROR = request->outcome.error;
    if (code == MPI_SUCCESS)
        gm_request_raise(request->comm, request->outcome.error);
    return MPI_ERR_IN_STATUS;
}

static int finish_completed(const struct completion *c, struct gm_request *const *requests, int code)
{
    const int filled = count_statuses(c, code);

    for (int place = 0; place < filled; place++) {
        struct gm_request *request = requests[c->form == ONE || c->form == ALL ? place : c->which[place]];
        const int own = code == MPI_SUCCESS || has_one_status(c) ? code : c->statuses[place].MPI_ERROR;

        if (!request || request->state == GM_INACTIVE || gm_class_of(own) == MPI_ERR_PENDING)
            continue;
        gm_request_finish(request, &c->statuses[place], own);
        if (c->mode == PEEK)
            continue;
        if (request->outcome.error && own == MPI_SUCCESS)
            code = add_error(c, request, place, filled, code);
        request->state = GM_INACTIVE;
        request->outcome = (struct gm_outcome){0};
    }
    return code;
}

/* Show the program what has become of its handles, and drop the records of those that MPI has freed. */
static void update_handles(const struct completion *c, MPI_Request *programs, struct gm_request **requests)
{
    for (int i = 0; i < c->count; i++) {
        struct gm_request *request = requests[i];

        if (request && request->is_replaced) {
            request->is_replaced = c->handles[i] != MPI_REQUEST_NULL;
        } else if (programs[i] != c->handles[i]) {
            programs[i] = c->handles[i];
            requests[i] = NULL;
            if (request)
                request->ops->destroy(request);
        }
    }
}

/* Open MPI 4's MPI_Waitall reports a persistent request's error only in its status, if it is given one. */
static int reveal_error(const struct completion *c, struct gm_request *const *requests, int code)
{
    for (int i = 0; code == MPI_SUCCESS && i < c->count; i++) {
        if (c->statuses[i].MPI_ERROR != MPI_SUCCESS) {
            gm_request_raise(requests[i] ? requests[i]->comm : MPI_COMM_NULL, c->statuses[i].MPI_ERROR);
            code = MPI_ERR_IN_STATUS;
        }
    }
    return code;
}

/* The last three have room for every request. */
static int complete_with(const struct completion *given, struct gm_request **requests, MPI_Request *handles,
                         MPI_Status *statuses)
{
    const bool may_hide_errors = given->form == ALL && given->mode == WAIT && ignores_statuses(given);
    struct completion c = *given;
    int done = 0, code;

    if (!gm_requests_take(c.count, c.handles, requests))
        return call_mpi(given, c.mode);
    for (int i = 0; i < c.count; i++)
        handles[i] = requests[i] ? gm_request_running(requests[i]) : c.handles[i];
    c.handles = handles;
    c.statuses = ignores_statuses(given) ? statuses : c.statuses;
    c.done = c.done ? c.done : &done;
    *c.done = 0;
    if (c.form == ANY)
        *c.which = MPI_UNDEFINED;
    for (int i = 0; may_hide_errors && i < c.count; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    code = make_progress(&c, requests);
    code = finish_completed(&c, requests, may_hide_errors ? reveal_error(&c, requests, code) : code);
    update_handles(&c, given->handles, requests);
    gm_requests_put_back(c.count, requests);
    return code;
}

static int complete_many(const struct completion *c)
{
    const size_t count = (size_t)c->count;
    struct gm_request **requests = malloc(count * sizeof(struct gm_request *));
    MPI_Request *handles = malloc(count * sizeof(MPI_Request));
    MPI_Status *statuses = malloc((has_one_status(c) ? 1 : count) * sizeof *statuses);
    const int code = requests && handles && statuses ? complete_with(c, requests, handles, statuses)
                                                     : gm_raise(MPI_COMM_WORLD, MPI_ERR_NO_MEM);

    free(statuses);
    free(handles);
    free(requests);
    return code;
}

static int complete(const struct completion *c)
{
    struct gm_request *requests[FEW];
    MPI_Request handles[FEW];
    MPI_Status statuses[FEW];

    if (!has_all_arguments(c))
        return call_mpi(c, c->mode);
    return c->count > FEW ? complete_many(c) : complete_with(c, requests, handles, statuses);
}

/* The last arguments are its struct completion. */
#define COMPLETION(name, parameters, arguments, form, mode, ...)                                                \
    GM_WRAP(name, parameters, arguments)                                                                        \
    {                                                                                                           \
        return GM_SHOWN(name,                                                                                   \
                        gm_reaped(gm_has_requests() ? complete(&(struct completion){form, mode, __VA_ARGS__})   \
                                                    : GM_MPI(name) arguments),                                  \
                        .waits_for = GPUCOLL_WAITS_FOR_REQUEST, .polls = (mode) != WAIT, .comm = MPI_COMM_NULL, \
                        .to = MPI_PROC_NULL, .from = MPI_PROC_NULL);                                            \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
COMPLETION(Wait, (MPI_Request *handle, MPI_Status *status), (handle, status),
           ONE, WAIT, 1, handle, .statuses = status)
COMPLETION(Test, (MPI_Request *handle, int *done, MPI_Status *status), (handle, done, status),
           ONE, TEST, 1, handle, status, .done = done)
COMPLETION(Request_get_status, (MPI_Request handle, int *done, MPI_Status *status), (handle, done, status),
           ONE, PEEK, 1, &handle, status, .done = done)

COMPLETION(Waitall, (int count, MPI_Request *handles, MPI_Status *statuses), (count, handles, statuses),
           ALL, WAIT, count, handles, .statuses = statuses)
COMPLETION(Waitany, (int count, MPI_Request *handles, int *which, MPI_Status *status), (count, handles, which, status),
           ANY, WAIT, count, handles, status, .which = which)

#define ALL_FORM(name, mode, request_t) \
    COMPLETION(name, (int count, request_t *handles, int *done, MPI_Status *statuses), \
               (count, handles, done, statuses), ALL, mode, count, (MPI_Request *)handles, statuses, .done = done)
#define ANY_FORM(name, mode, request_t) \
    COMPLETION(name, (int count, request_t *handles, int *which, int *done, MPI_Status *status), \
               (count, handles, which, done, status), ANY, mode, count, (MPI_Request *)handles, status, done, \
               .which = which)
#define SOME_FORM(name, mode, request_t) \
    COMPLETION(name, (int count, request_t *handles, int *ended, int *which, MPI_Status *statuses), \
               (count, handles, ended, which, statuses), SOME, mode, count, (MPI_Request *)handles, statuses, NULL, \
               which, ended)

ALL_FORM(Testall, TEST, MPI_Request)
ANY_FORM(Testany, TEST, MPI_Request)
SOME_FORM(Testsome, TEST, MPI_Request)
SOME_FORM(Waitsome, WAIT, MPI_Request)
#if HAS_MPI_4_1
ALL_FORM(Request_get_status_all, PEEK, const MPI_Request)
ANY_FORM(Request_get_status_any, PEEK, const MPI_Request)
SOME_FORM(Request_get_status_some, PEEK, const MPI_Request)
#endif
/* clang-format on */

static struct gm_request *take(const MPI_Request *handle)
{
    struct gm_request *request = NULL;

    if (handle && gm_has_requests())
        gm_requests_take(1, handle, &request);
    return request;
}

static int start_tracked(struct gm_request *request, MPI_Request *handle)
{
    int code;

    if (!request->ops->start || request->state != GM_INACTIVE)
        return GM_MPI(Start)(handle);
    code = request->ops->start(request);
    if (code == MPI_SUCCESS && !request->is_replaced)
        code = GM_MPI(Start)(handle);
    request->handle = *handle; /* Open MPI replaces a request whose last send is still under way. */
    if (code == MPI_SUCCESS)
        request->state = GM_ACTIVE;
    return code;
}

static int start(MPI_Request *handle)
{
    struct gm_request *request = take(handle);
    int code;

    if (!request)
        return GM_MPI(Start)(handle);
    code = start_tracked(request, handle);
    gm_requests_put_back(1, &request);
    return code;
}

GM_WRAP(Start, (MPI_Request * handle), (handle))
{
    gm_note_start();
    if (gm_is_profiling && handle)
        return gm_time_starts("MPI_Start", GM_SITE(), start, 1, handle);
    return start(handle);
}

GM_WRAP(Startall, (int count, MPI_Request *handles), (count, handles))
{
    int code = MPI_SUCCESS;

    gm_note_start();
    if (gm_is_profiling && count > 0 && handles)
        return gm_time_starts("MPI_Startall", GM_SITE(), start, count, handles);
    if (!gm_has_requests() || count <= 0 || !handles)
        return GM_MPI(Startall)(count, handles);
    for (int i = 0; code == MPI_SUCCESS && i < count; i++)
        code = start(&handles[i]);
    return code;
}

GM_WRAP(Cancel, (MPI_Request * handle), (handle))
{
    MPI_Request running;

    if (!handle || !gm_has_requests())
        return GM_MPI(Cancel)(handle);
    running = gm_request_find_running(*handle);
    return GM_MPI(Cancel)(&running);
}

GM_WRAP(Request_free, (MPI_Request * handle), (handle))
{
    struct gm_request *request = take(handle);

    if (gm_is_profiling && handle)
        gm_forget_persistent(*handle);
    if (!request)
        return GM_MPI(Request_free)(handle);
    *handle = MPI_REQUEST_NULL;
    gm_request_abandon(request);
    return MPI_SUCCESS;
}

GM_WRAP(Comm_free, (MPI_Comm * comm), (comm))
{
    if (comm)
        gm_requests_forget_comm(*comm);
    return gm_watch_free(GM_MPI(Comm_free), comm, "MPI_Comm_free", GM_SITE());
}

/* These two wait for the requests that we still hold. */
GM_WRAP(Comm_disconnect, (MPI_Comm * comm), (comm))
{
    if (comm && *comm != MPI_COMM_NULL) {
        gm_orphans_finish(*comm);
        gm_requests_forget_comm(*comm);
    }
    return gm_watch_free(GM_MPI(Comm_disconnect), comm, "MPI_Comm_disconnect", GM_SITE());
}

#if MPI_VERSION >= 4
GM_WRAP(Session_finalize, (MPI_Session * session), (session))
{
    gm_orphans_finish(MPI_COMM_NULL);
    return GM_MPI(Session_finalize)(session);
}
#endif
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
