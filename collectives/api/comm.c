/* Making, naming and ending communicators. */
#include <stdio.h>
#include <string.h>

#include "collectives/core/create.h"
#include "collectives/core/registry.h"
#include "collectives/core/setup.h"

static gpucoll_status_t check_split(const char *argument, int color, const gpucoll_comm_t *result)
{
    if (!result)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is NULL.\nPass the address of a gpucoll_comm_t.", argument);
    if (color < 0 && color != GPUCOLL_NO_COLOR)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_comm_split: color %d is negative.\nPass 0 or more, or GPUCOLL_NO_COLOR.", color);
    return GPUCOLL_OK;
}

/* `argument` names `result`, for an error. */
static gpucoll_status_t split(gpucoll_comm_t comm, const char *argument, int color, int key, const char *suffix,
                              gpucoll_comm_t *result)
{
    gpucoll_status_t status = gc_setup_begin(comm, GC_SETUP_SPLIT, NULL);

    if (!status)
        status = gc_team_agree(&comm->team, check_split(argument, color, result));
    return gc_setup_end(comm, status ? status : gc_comm_split(comm, color, key, suffix, result));
}

gpucoll_status_t gpucoll_comm_split(gpucoll_comm_t comm, int color, int key, gpucoll_comm_t *part)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);
    char suffix[16];

    gc_comm_note_site(comm, GC_CALLER);
    if (part)
        *part = NULL;
    snprintf(suffix, sizeof suffix, "%d", color);
    return status ? status : split(comm, "gpucoll_comm_split: part", color, key, suffix, part);
}

gpucoll_status_t gpucoll_comm_dup(gpucoll_comm_t comm, gpucoll_comm_t *copy)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);

    gc_comm_note_site(comm, GC_CALLER);
    if (copy)
        *copy = NULL;
    return status ? status : split(comm, "gpucoll_comm_dup: copy", 0, 0, "copy", copy);
}

gpucoll_status_t gpucoll_comm_set_name(gpucoll_comm_t comm, const char *name)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);
    size_t length;

    if (status)
        return status;
    if (!name)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: name is NULL.\nPass a string.", __func__);
    /* The watchdog may be reading it, so it has an end at all times. */
    length = strnlen(name, sizeof comm->settings.name - 1);
    memmove(comm->settings.name, name, length);
    comm->settings.name[length] = '\0';
    gc_comm_register_name(comm);
    return GPUCOLL_OK;
}

const char *gpucoll_comm_name(gpucoll_comm_t comm)
{
    return comm ? comm->settings.name : "";
}

gpucoll_status_t gpucoll_comm_prepare(gpucoll_comm_t comm)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);

    gc_comm_note_site(comm, GC_CALLER);
    return status ? status : gc_setup_all_routes(comm);
}

/* A fault that is about to end the process has no message here, and any other call would wait for that end. */
gpucoll_status_t gpucoll_comm_status(gpucoll_comm_t comm)
{
    if (!comm)
        return gc_comm_check(comm, __func__);
    return atomic_load(&comm->fault.status) && !comm->fault.is_fatal ? gc_fault_check(&comm->fault) : GPUCOLL_OK;
}

gpucoll_status_t gpucoll_comm_abort(gpucoll_comm_t comm)
{
    char message[GC_MESSAGE_MAX];

    if (!comm)
        return gc_comm_check(comm, __func__);
    snprintf(message, sizeof message, "%s has aborted communicator %s.\n%s a new one.",
             gc_comm_who(comm, comm->team.rank).text, gc_comm_title(comm).text,
             comm->settings.nccl_rules ? "Make" : "Destroy it, and make");
    if (comm->team.bootstrap)
        gc_fault_commit(&comm->fault, GPUCOLL_ERR_PEER, message);
    return GPUCOLL_OK;
}

gpucoll_status_t gpucoll_comm_destroy(gpucoll_comm_t comm)
{
    gpucoll_status_t status;
    bool pushed;

    if (!comm)
        return gc_comm_check(comm, __func__);
    gc_comm_note_site(comm, GC_CALLER);
    status = gc_comm_check_closable(comm, __func__);
    if (status)
        return status;
    if (!comm->is_world)
        return gc_comm_destroy(comm);
    /* Other callers of gpucoll_init() may hold it, so it lasts until gpucoll_finalize(). */
    if (!comm->team.bootstrap)
        return gc_fault_check(&comm->fault);
    status = gc_comm_enter(comm, &pushed);
    if (!status)
        status = gc_comm_drain(comm);
    gc_gpu_leave(pushed);
    return status;
}
