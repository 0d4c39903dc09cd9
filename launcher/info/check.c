/* The second half of --check: a communicator for each list of back ends, and a trial of each route that they give. */
#include <stdio.h>
#include <string.h>

#include "gpucoll_mpi.h"
#include "launcher/info/json.h"
#include "launcher/info/sections.h"
#include "launcher/info/trial.h"
#include "runtime/cuda_loader.h"
#include "runtime/nccl_loader.h"

enum { ROUTES_MAX = 32, ROUTE_MAX = 48, ROUTE_COLUMN = 17, BUFFERS_COLUMN = 9 };

struct check {
    bool json, prints, passed;
    int count;
    struct {
        gpucoll_stream_t stream;
        char route[ROUTE_MAX];
    } seen[ROUTES_MAX];
};

struct row {
    const char *route; /* NULL if no route was reached */
    const char *label; /* what failed instead */
    gpucoll_stream_t stream;
    bool is_default; /* programs with these settings take it */
    struct gc_trial trial;
};

static const char *buffers_of(const struct row *row)
{
    return !row->route ? "" : row->stream == GPUCOLL_HOST ? "host" : "device";
}

static void write_row(const struct row *row)
{
    gc_json_open(NULL, '{');
    gc_json_text("route", row->route ? row->route : row->label);
    gc_json_text("buffers", buffers_of(row));
    gc_json_flag("default", row->is_default);
    gc_json_flag("passed", !*row->trial.trouble);
    if (*row->trial.trouble) {
        gc_json_trouble(row->trial.trouble);
    } else {
        gc_json_number("latency_us", row->trial.latency * 1e6);
        gc_json_number("bandwidth_gb_s", row->trial.bandwidth / 1e9);
    }
    gc_json_close('}');
}

static void print_row(const struct row *row)
{
    printf("%-*s%-*s", ROUTE_COLUMN, row->route ? row->route : row->label, BUFFERS_COLUMN, buffers_of(row));
    if (*row->trial.trouble) {
        printf("FAILED\n    ");
        gc_info_paragraph(4, row->trial.trouble);
    } else {
        printf("%10.2f %16.2f  ok%s\n", row->trial.latency * 1e6, row->trial.bandwidth / 1e9,
               row->is_default ? ", the default" : "");
    }
}

static void report(struct check *check, const struct row *row)
{
    check->passed &= !*row->trial.trouble;
    if (check->prints)
        (check->json ? write_row : print_row)(row);
}

static const char *route_of(gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    const char *route = NULL;

    if (stream != GPUCOLL_HOST && gpucoll_device(comm) < 0)
        return NULL;
    return gpucoll_comm_route(comm, GPUCOLL_ALLREDUCE, GPUCOLL_UINT32, GPUCOLL_SUM, stream, &route) == GPUCOLL_OK
               ? route
               : NULL;
}

static bool is_new(const struct check *check, const struct row *row)
{
    for (int i = 0; i < check->count; i++)
        if (check->seen[i].stream == row->stream && strcmp(check->seen[i].route, row->route) == 0)
            return false;
    return true;
}

static void remember(struct check *check, const struct row *row)
{
    if (check->count == ROUTES_MAX)
        return;
    check->seen[check->count].stream = row->stream;
    snprintf(check->seen[check->count++].route, ROUTE_MAX, "%s", row->route);
}

static bool on_all_ranks(bool condition)
{
    int all = condition;

    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return all;
}

/* A route that cannot be set up gives way to the next, whose results must not pass for its own. */
static gpucoll_status_t set_up(gpucoll_comm_t comm, struct row *row)
{
    const gpucoll_status_t status = gpucoll_barrier(comm, row->stream, NULL);
    const char *taken = route_of(comm, row->stream);

    if (status != GPUCOLL_OK || !taken || strcmp(taken, row->route) == 0)
        return status;
    if (!row->is_default)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "it cannot be set up, so calls go by %s.\nRun with GPUCOLL_LOG=info for the reason.", taken);
    row->route = taken; /* the first comes up again, on a shorter list that can say why it fails */
    return GPUCOLL_OK;
}

static void try_stream(struct check *check, gpucoll_comm_t comm, gpucoll_stream_t stream, bool is_default)
{
    struct row row = {.route = route_of(comm, stream), .stream = stream, .is_default = is_default};

    if (!on_all_ranks(row.route) || !row.route || !is_new(check, &row))
        return;
    if (gc_trial_agree(set_up(comm, &row), row.trial.trouble))
        gc_trial_run(&row.trial, comm, stream);
    remember(check, &row);
    report(check, &row);
}

static void try_routes(struct check *check, gpucoll_comm_t comm, bool is_default)
{
    try_stream(check, comm, GPUCOLL_HOST, is_default);
    try_stream(check, comm, NULL, is_default);
}

/* Programs carry on without a broken driver, but a node that has one is not well. */
static void try_driver(struct check *check)
{
    struct row row = {.label = "driver"};

    if (!gc_trial_agree(gc_cuda.broken ? gc_cuda_load() : GPUCOLL_OK, row.trial.trouble))
        report(check, &row);
}

/* What some ranks have and others lack is used by none. `trouble` says why this rank lacks it, or is empty. */
static bool try_even(struct check *check, const char *label, const char *trouble)
{
    struct row row = {.label = label};
    gpucoll_status_t status = GPUCOLL_OK;

    if (on_all_ranks(*trouble))
        return false;
    if (*trouble)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "only other ranks have it, so none uses it: %s", trouble);
    if (gc_trial_agree(status, row.trial.trouble))
        return true;
    report(check, &row);
    return false;
}

static void try_nccl_versions(struct check *check)
{
    struct row row = {.label = "nccl"};
    gpucoll_status_t status = GPUCOLL_OK;
    char first[sizeof gc_nccl.version_text];

    memcpy(first, gc_nccl.version_text, sizeof first);
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (strcmp(first, gc_nccl.version_text) != 0)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                         "it has NCCL %s and rank 0 has %s, so none uses it.\n"
                         "Set GPUCOLL_NCCL_LIBRARY to one version on every host.",
                         gc_nccl.version_text, first);
    if (!gc_trial_agree(status, row.trial.trouble))
        report(check, &row);
}

/* Where ranks differ, the routes that they lose are never tried, and must not pass for that. */
static void try_likeness(struct check *check, const struct gc_machine *machine)
{
    const bool all_have_gpus = try_even(check, "GPU", machine->cuda_trouble);

    for (int i = 0; all_have_gpus && i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];

        if (on_all_ranks(backend->listed) && try_even(check, backend->name, backend->trouble) &&
            strcmp(backend->name, "nccl") == 0)
            try_nccl_versions(check);
    }
}

/* To have tried nothing is no pass. */
static gpucoll_status_t require_a_route(gpucoll_comm_t comm)
{
    /* This leaves the reason for device buffers where there is a GPU. */
    return route_of(comm, GPUCOLL_HOST) || route_of(comm, NULL) ? GPUCOLL_OK : GPUCOLL_ERR_UNAVAILABLE;
}

static bool try_default(struct check *check)
{
    struct row row = {.label = "set-up", .is_default = true};
    gpucoll_comm_t world = NULL;
    const bool ready = gc_trial_agree(gpucoll_init(&world), row.trial.trouble) &&
                       gc_trial_agree(require_a_route(world), row.trial.trouble);

    if (ready)
        try_routes(check, world, true);
    else
        report(check, &row);
    if (world)
        gpucoll_finalize();
    return ready;
}

/* NULL is the list in the settings. */
static void try_list(struct check *check, const char *backends)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    struct row row = {.label = backends ? backends : "set-up"};
    gpucoll_comm_t comm = NULL;

    config.backends = backends;
    config.name = backends;
    if (!gc_trial_agree(gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, &comm), row.trial.trouble)) {
        report(check, &row);
        return;
    }
    try_routes(check, comm, false);
    gpucoll_comm_destroy(comm);
}

static bool is_usable(const struct gc_machine *machine, const char *backends)
{
    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];

        if (strstr(backends, backend->name) && (!backend->listed || *backend->trouble))
            return false;
    }
    return true;
}

bool gc_info_check(const struct gc_machine *machine, bool json)
{
    static const char *const lists[] = {"shm", "shm,mpi", "mpi", "ipc", "ipc,nccl", "nccl"};
    struct check check = {.json = json, .passed = true};
    int rank = 0;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    check.prints = rank == 0;
    if (check.prints && json)
        gc_json_open("routes", '[');
    else if (check.prints)
        printf("\n%-*s%-*s%10s %16s\n", ROUTE_COLUMN, "route", BUFFERS_COLUMN, "buffers", "us at 8 B",
               "GB/s at 16 MiB");
    try_driver(&check);
    if (try_default(&check)) {
        try_likeness(&check, machine);
        for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
            if (on_all_ranks(is_usable(machine, lists[i])))
                try_list(&check, lists[i]);
        try_list(&check, NULL);
    }
    if (check.prints && json) {
        gc_json_close(']');
        gc_json_flag("passed", check.passed);
    } else if (check.prints) {
        puts(check.passed ? "\nEvery route passed." : "\nThe check FAILED.");
    }
    return check.passed;
}
