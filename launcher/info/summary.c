/* The one screen that a support request would ask for. */
#include "config.h"

#include <stdio.h>
#include <string.h>

#include "collectives/fold/fold.h"
#include "launcher/info/json.h"
#include "launcher/info/sections.h"
#include "runtime/cuda_loader.h"
#include "runtime/nccl_loader.h"

enum { LABEL = 10, WIDTH = 120 };

void gc_info_paragraph(int indent, const char *message)
{
    while (*message) {
        size_t length = strcspn(message, "\n");
        const size_t room = (size_t)(WIDTH - indent);
        const char *space = length > room ? memrchr(message, ' ', room + 1) : NULL;

        if (space)
            length = (size_t)(space - message);
        printf("%.*s\n", (int)length, message);
        message += length + (message[length] != '\0');
        if (*message)
            printf("%*s", indent, "");
    }
}

static void label(const char *text)
{
    printf("%-*s", LABEL, text);
}

static void print_cuda(const struct gc_machine *machine)
{
    label("driver");
    if (gc_cuda.path)
        printf("CUDA %s, %s", gc_cuda.version_text, gc_cuda.path);
    else
        printf("none");
    printf("%s%s\n", *machine->kernel_module ? "; kernel module " : "", machine->kernel_module);
    if (*machine->cuda_trouble) {
        label("GPUs");
        gc_info_paragraph(LABEL, machine->cuda_trouble);
    }
    for (int i = 0; i < machine->gpu_count; i++) {
        const struct gc_info_gpu *gpu = &machine->gpus[i];

        printf("GPU %-*d%s, %s, compute capability %s, %d SMs%s\n", LABEL - 4, i, gpu->name, gpu->pci, gpu->capability,
               gpu->multiprocessors, gpu->mps ? ", MPS" : "");
    }
}

static void print_nccl(void)
{
    const struct gc_nccl_candidate *candidate = gc_nccl_survey();

    label("NCCL");
    puts(gc_nccl.path ? gc_nccl.version_text : candidate ? "none suits" : "none was found");
    for (; candidate; candidate = candidate->next) {
        printf("%*s%s (%s%s%s%s%s)\n", LABEL, "", candidate->path, candidate->version_text,
               *candidate->cuda_text ? " for CUDA " : "", candidate->cuda_text,
               *candidate->version_text ? ", from " : "from ", candidate->source);
        printf("%*s%s: %s\n", LABEL + 2, "", candidate->taken ? "taken" : "passed over", candidate->reason);
    }
}

static void print_backends(const struct gc_machine *machine)
{
    puts("\nback ends");
    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];
        char message[GC_MESSAGE_MAX + 32];

        printf("  %-*s", LABEL - 2, backend->name);
        if (!*backend->trouble) {
            puts(backend->listed ? "available" : "available, but GPUCOLL_BACKENDS leaves it out");
        } else if (strcmp(backend->trouble, machine->cuda_trouble) == 0) {
            puts("unavailable: it needs a GPU");
        } else {
            snprintf(message, sizeof message, "unavailable: %s", backend->trouble);
            gc_info_paragraph(LABEL, message);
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
           machine->processor, machine->cpus, gc_fold_isa());
    print_cuda(machine);
    print_nccl();
    label("MPI");
    printf("%s, %s, started by %s\n", machine->mpi, machine->mpi_path ? machine->mpi_path : "linked in",
           GC_MPI_LAUNCHER);
    label("/dev/shm");
    printf("%s free of %s\n", gc_info_size(machine->shm_free, sizes[0]), gc_info_size(machine->shm_bytes, sizes[1]));
    if (*machine->shm_trouble) {
        label("");
        gc_info_paragraph(LABEL, machine->shm_trouble);
    }
    print_backends(machine);
}

static void write_cuda(const struct gc_machine *machine)
{
    gc_json_open("cuda", '{');
    gc_json_text("path", gc_cuda.path);
    gc_json_text("version", gc_cuda.version_text);
    gc_json_text("kernel_module", machine->kernel_module);
    if (*machine->cuda_trouble)
        gc_json_trouble(machine->cuda_trouble);
    gc_json_close('}');
    gc_json_open("gpus", '[');
    for (const struct gc_info_gpu *gpu = machine->gpus; gpu < machine->gpus + machine->gpu_count; gpu++) {
        gc_json_open(NULL, '{');
        gc_json_text("name", gpu->name);
        gc_json_text("pci", gpu->pci);
        gc_json_text("uuid", gpu->uuid);
        gc_json_text("compute_capability", gpu->capability);
        gc_json_number("multiprocessors", gpu->multiprocessors);
        gc_json_flag("mps", gpu->mps);
        gc_json_close('}');
    }
    gc_json_close(']');
}

static void write_nccl(void)
{
    const struct gc_nccl_candidate *candidate = gc_nccl_survey();

    gc_json_open("nccl", '{');
    gc_json_text("path", gc_nccl.path);
    gc_json_text("version", gc_nccl.version_text);
    if (gc_nccl_load() != GPUCOLL_OK)
        gc_json_trouble(gpucoll_last_error());
    gc_json_open("candidates", '[');
    for (; candidate; candidate = candidate->next) {
        gc_json_open(NULL, '{');
        gc_json_text("path", candidate->path);
        gc_json_text("source", candidate->source);
        gc_json_text("version", candidate->version_text);
        gc_json_text("cuda", candidate->cuda_text);
        gc_json_flag("taken", candidate->taken);
        gc_json_text("reason", candidate->reason);
        gc_json_close('}');
    }
    gc_json_close(']');
    gc_json_close('}');
}

static void write_backends(const struct gc_machine *machine)
{
    gc_json_open("backends", '{');
    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        const struct gc_info_backend *backend = &machine->backends[i];

        gc_json_open(backend->name, '{');
        gc_json_flag("available", !*backend->trouble);
        if (*backend->trouble)
            gc_json_trouble(backend->trouble);
        gc_json_close('}');
    }
    gc_json_close('}');
}

static void write_json(const struct gc_machine *machine)
{
    gc_json_text("version", gpucoll_version());
    gc_json_text("host", machine->host);
    gc_json_open("cpu", '{');
    gc_json_text("architecture", machine->processor);
    gc_json_text("model", machine->cpu_model);
    gc_json_number("usable", machine->cpus);
    gc_json_text("vector", gc_fold_isa());
    gc_json_close('}');
    write_cuda(machine);
    write_nccl();
    gc_json_open("mpi", '{');
    gc_json_text("path", machine->mpi_path);
    gc_json_text("version", machine->mpi);
    gc_json_text("launcher", GC_MPI_LAUNCHER);
    gc_json_close('}');
    gc_json_open("dev_shm", '{');
    gc_json_number("bytes", (double)machine->shm_bytes);
    gc_json_number("free_bytes", (double)machine->shm_free);
    if (*machine->shm_trouble)
        gc_json_trouble(machine->shm_trouble);
    gc_json_close('}');
    write_backends(machine);
}

void gc_info_summary(const struct gc_machine *machine, bool json)
{
    if (json)
        write_json(machine);
    else
        print_text(machine);
}
