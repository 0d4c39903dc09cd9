/* The one screen that a support request would ask for. */
#include <stdio.h>
#include <string.h>

#include "collectives/reduce/cpu/reduce.h"
#include "launcher/info/sections.h"
#include "runtime/cuda/loader.h"
#include "runtime/nccl/loader.h"

static void label(const char *text)
{
    printf("%-*s", GC_INFO_LABEL, text);
}

static void print_cuda(const struct gc_machine *machine)
{
    label("driver");
    if (gc_cuda.path)
        printf("CUDA %s, %s", gc_cuda.version_text, gc_cuda.path);
    else
        printf("none");
    printf("%s%s\n", *machine->kernel_module ? "; kernel module " : "", machine->kernel_module);
    if (*machine->cuda_error) {
        label("GPUs");
        gc_info_paragraph(GC_INFO_LABEL, machine->cuda_error);
    }
    for (int i = 0; i < machine->gpu_count; i++) {
        const struct gc_info_gpu *gpu = &machine->gpus[i];

        printf("GPU %-*d%s, %s, compute capability %s, %d SMs%s\n", GC_INFO_LABEL - 4, i, gpu->name, gpu->pci,
               gpu->capability, gpu->multiprocessors, gpu->mps ? ", MPS" : "");
    }
}

static void print_nccl(void)
{
    const struct gc_nccl_candidate *candidate = gc_nccl_survey();

    label("NCCL");
    puts(gc_nccl.path ? gc_nccl.version_text : candidate ? "none suits" : "none was found");
    for (; candidate; candidate = candidate->next) {
        printf("%*s%s (%s%s%s%s%s)\n", GC_INFO_LABEL, "", candidate->path, candidate->version_text,
               *candidate->cuda_text ? " for CUDA " : "", candidate->cuda_text,
               *candidate->version_text ? ", from " : "from ", candidate->source);
        printf("%*s%s: %s\n", GC_INFO_LABEL + 2, "", candidate->taken ? "taken" : "passed over", candidate->reason);
    }
}

static void print_mpi(const struct gc_info_mpi *mpi)
{
    label("MPI");
    if (mpi->path)
        printf("%s, %s, %s%s\n", mpi->version, mpi->path, *mpi->launcher ? "started by " : "with no mpirun",
               mpi->launcher);
    else
        gc_info_paragraph(GC_INFO_LABEL, mpi->error);
    label("");
    printf("plug-ins:%s", mpi->plugin_count ? "" : " none");
    for (int i = 0; i < mpi->plugin_count; i++)
        printf("%s %s", i ? "," : "", mpi->plugins[i]);
    putchar('\n');
}

static void print_backends(const struct gc_machine *machine)
{
    puts("\nback ends");
    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];
        char message[GC_MESSAGE_MAX + 32];

        printf("  %-*s", GC_INFO_LABEL - 2, backend->name);
        if (!*backend->error) {
            puts(backend->listed ? "available" : "available, but GPUCOLL_BACKENDS leaves it out");
        } else if (strcmp(backend->error, machine->cuda_error) == 0) {
            puts("unavailable: it needs a GPU");
        } else if (strcmp(backend->error, machine->mpi.error) == 0) {
            puts("unavailable: it needs an MPI");
        } else {
            snprintf(message, sizeof message, "unavailable: %s", backend->error);
            gc_info_paragraph(GC_INFO_LABEL, message);
        }
    }
}

static void print_text(const struct gc_machine *machine)
{
    char sizes[2][16];

    label("gpucoll");
    printf("%s on %s\n", gpucoll_version(), machine->host);
    label("CPU");
    printf("%s%s%s, %d usable, reductions with %s\n", machine->cpu_model, *machine->cpu_model ? ", " : "",
           machine->processor, machine->cpus, gc_reduce_isa());
    print_cuda(machine);
    print_nccl();
    print_mpi(&machine->mpi);
    label("/dev/shm");
    printf("%s free of %s\n", gc_info_size(machine->shm_free, sizes[0]), gc_info_size(machine->shm_bytes, sizes[1]));
    if (*machine->shm_error) {
        label("");
        gc_info_paragraph(GC_INFO_LABEL, machine->shm_error);
    }
    print_backends(machine);
}

static void write_cuda(struct gc_json *json, const struct gc_machine *machine)
{
    gc_json_object(json, "cuda");
    gc_info_write_text(json, "path", gc_cuda.path);
    gc_info_write_text(json, "version", gc_cuda.version_text);
    gc_info_write_text(json, "kernel_module", machine->kernel_module);
    if (*machine->cuda_error)
        gc_info_write_error(json, machine->cuda_error);
    gc_json_end(json);
    gc_json_array(json, "gpus");
    for (const struct gc_info_gpu *gpu = machine->gpus; gpu < machine->gpus + machine->gpu_count; gpu++) {
        gc_json_object(json, NULL);
        gc_info_write_text(json, "name", gpu->name);
        gc_info_write_text(json, "pci", gpu->pci);
        gc_info_write_text(json, "uuid", gpu->uuid);
        gc_info_write_text(json, "compute_capability", gpu->capability);
        gc_json_number(json, "multiprocessors", gpu->multiprocessors);
        gc_json_bool(json, "mps", gpu->mps);
        gc_json_end(json);
    }
    gc_json_end(json);
}

static void write_nccl(struct gc_json *json)
{
    const struct gc_nccl_candidate *candidate = gc_nccl_survey();

    gc_json_object(json, "nccl");
    gc_info_write_text(json, "path", gc_nccl.path);
    gc_info_write_text(json, "version", gc_nccl.version_text);
    if (gc_nccl_load() != GPUCOLL_OK)
        gc_info_write_error(json, gpucoll_last_error());
    gc_json_array(json, "candidates");
    for (; candidate; candidate = candidate->next) {
        gc_json_object(json, NULL);
        gc_info_write_text(json, "path", candidate->path);
        gc_info_write_text(json, "source", candidate->source);
        gc_info_write_text(json, "version", candidate->version_text);
        gc_info_write_text(json, "cuda", candidate->cuda_text);
        gc_json_bool(json, "taken", candidate->taken);
        gc_info_write_text(json, "reason", candidate->reason);
        gc_json_end(json);
    }
    gc_json_end(json);
    gc_json_end(json);
}

static void write_mpi(struct gc_json *json, const struct gc_info_mpi *mpi)
{
    gc_json_object(json, "mpi");
    gc_info_write_text(json, "path", mpi->path);
    gc_info_write_text(json, "version", mpi->version);
    gc_info_write_text(json, "launcher", mpi->launcher);
    if (*mpi->error)
        gc_info_write_error(json, mpi->error);
    gc_json_array(json, "plugins");
    for (int i = 0; i < mpi->plugin_count; i++)
        gc_json_string(json, NULL, mpi->plugins[i]);
    gc_json_end(json);
    gc_json_end(json);
}

static void write_backends(struct gc_json *json, const struct gc_machine *machine)
{
    gc_json_object(json, "backends");
    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];

        gc_json_object(json, backend->name);
        gc_json_bool(json, "available", !*backend->error);
        if (*backend->error)
            gc_info_write_error(json, backend->error);
        gc_json_end(json);
    }
    gc_json_end(json);
}

static void write_json(struct gc_json *json, const struct gc_machine *machine)
{
    gc_info_write_text(json, "version", gpucoll_version());
    gc_info_write_text(json, "host", machine->host);
    gc_json_object(json, "cpu");
    gc_info_write_text(json, "architecture", machine->processor);
    gc_info_write_text(json, "model", machine->cpu_model);
    gc_json_number(json, "usable", machine->cpus);
    gc_info_write_text(json, "vector", gc_reduce_isa());
    gc_json_end(json);
    write_cuda(json, machine);
    write_nccl(json);
    write_mpi(json, &machine->mpi);
    gc_json_object(json, "dev_shm");
    gc_json_number(json, "bytes", (double)machine->shm_bytes);
    gc_json_number(json, "free_bytes", (double)machine->shm_free);
    if (*machine->shm_error)
        gc_info_write_error(json, machine->shm_error);
    gc_json_end(json);
    write_backends(json, machine);
}

void gc_info_summary(const struct gc_machine *machine, struct gc_json *json)
{
    if (json)
        write_json(json, machine);
    else
        print_text(machine);
}
