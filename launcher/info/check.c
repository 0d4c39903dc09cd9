/* The second half of --check: a communicator for each list of back ends, and a self-test of each route that they give.
 */
#include <stdio.h>
#include <string.h>

#include "launcher/info/sections.h"
#include "launcher/info/self_test.h"
#include "launcher/info/world.h"
#include "runtime/cuda/loader.h"
#include "runtime/nccl/loader.h"

enum { ROUTES_MAX = 32, ROUTE_MAX = 48, ROUTE_COLUMN = 17, BUFFERS_COLUMN = 9 };

struct check {
    struct gc_json *json;
    bool prints, passed;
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
    struct gc_self_test test;
};

static const char *buffers_of(const struct row *row)
{
    return !row->route ? "" : row->stream == GPUCOLL_HOST ? "host" : "device";
}

static void write_row(struct gc_json *json, const struct row *row)
{
    gc_json_object(json, NULL);
    gc_info_write_text(json, "route", row->route ? row->route : row->label);
    gc_info_write_text(json, "buffers", buffers_of(row));
    gc_json_bool(json, "default", row->is_default);
    gc_json_bool(json, "passed", !*row->test.error);
    if (*row->test.error) {
        gc_info_write_error(json, row->test.error);
    } else {
        gc_json_number(json, "latency_us", row->test.latency * 1e6);
        gc_json_number(json, "bandwidth_gb_s", row->test.bandwidth / 1e9);
    }
    gc_json_end(json);
}

static void print_row(const struct row *row)
{
    printf("%-*s%-*s", ROUTE_COLUMN, row->route ? row->route : row->label, BUFFERS_COLUMN, buffers_of(row));
    if (*row->test.error) {
        printf("FAILED\n    ");
        gc_info_paragraph(4, row->test.error);
    } else {
        printf("%10.2f %16.2f  ok%s\n", row->test.latency * 1e6, row->test.bandwidth / 1e9,
               row->is_default ? ", the default" : "");
    }
}

static void report(struct check *check, const struct row *row)
{
    check->passed &= !*row->test.error;
    if (check->prints && check->json)
        write_row(check->json, row);
    else if (check->prints)
        print_row(row);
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

    if (!gc_world_all(row.route) || !row.route || !is_new(check, &row))
        return;
    if (gc_world_agree(set_up(comm, &row), row.test.error))
        gc_self_test_run(&row.test, comm, stream);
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

    if (!gc_world_agree(gc_cuda.broken ? gc_cuda_load() : GPUCOLL_OK, row.test.error))
        report(check, &row);
}

/* What some ranks have and others lack is used by none. `error` says why this rank lacks it, or is empty. */
static bool try_on_all_ranks(struct check *check, const char *label, const char *error)
{
    struct row row = {.label = label};
    gpucoll_status_t status = GPUCOLL_OK;

    if (gc_world_all(*error))
        return false;
    if (*error)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "only other ranks have it, so none uses it: %s", error);
    if (gc_world_agree(status, row.test.error))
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
    gc_world_broadcast(first, sizeof first, 0);
    if (strcmp(first, gc_nccl.version_text) != 0)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                         "it has NCCL %s and rank 0 has %s, so none uses it.\n"
                         "Set GPUCOLL_NCCL_LIBRARY to one version on every host.",
                         gc_nccl.version_text, first);
    if (!gc_world_agree(status, row.test.error))
        report(check, &row);
}

/* Where ranks differ, the routes that they lose are never tried, and must not pass for that. */
static void try_uniformity(struct check *check, const struct gc_machine *machine)
{
    const bool all_have_gpus = try_on_all_ranks(check, "GPU", machine->cuda_error);

    for (int i = 0; all_have_gpus && i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];

        if (gc_world_all(backend->listed) && try_on_all_ranks(check, backend->name, backend->error) &&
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
    gpucoll_comm_t comm = NULL;
    const bool ready = gc_world_agree(gc_world_create_comm(NULL, &comm), row.test.error) &&
                       gc_world_agree(require_a_route(comm), row.test.error);

    if (ready)
        try_routes(check, comm, true);
    else
        report(check, &row);
    if (comm)
        gpucoll_comm_destroy(comm);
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
    if (!gc_world_agree(gc_world_create_comm(&config, &comm), row.test.error)) {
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

        if (strstr(backends, backend->name) && (!backend->listed || *backend->error))
            return false;
    }
    return true;
}

bool gc_info_check(const struct gc_machine *machine, struct gc_json *json)
{
    static const char *const lists[] = {"shm", "shm,mpi", "mpi", "ipc", "ipc,nccl", "nccl"};
    struct check check = {.json = json, .prints = gc_world_rank() == 0, .passed = true};

    if (check.prints && json)
        gc_json_array(json, "routes");
    else if (check.prints)
        printf("\n%-*s%-*s%10s %16s\n", ROUTE_COLUMN, "route", BUFFERS_COLUMN, "buffers", "us at 8 B",
               "GB/s at 16 MiB");
    try_driver(&check);
    if (try_default(&check)) {
        try_uniformity(&check, machine);
        for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
            if (gc_world_all(is_usable(machine, lists[i])))
                try_list(&check, lists[i]);
        try_list(&check, NULL);
    }
    if (check.prints && json) {
        gc_json_end(json);
        gc_json_bool(json, "passed", check.passed);
    } else if (check.prints) {
        puts(check.passed ? "\nEvery route passed." : "\nThe check FAILED.");
    }
    return check.passed;
}
