#include "launcher/info/machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "config.h"
#include "launcher/job/mpirun_search.h"
#include "runtime/cuda/loader.h"
#include "runtime/mpi/loader.h"

#define KEEP(field, text) snprintf(field, sizeof(field), "%s", text)

enum { SMALL_SHM = 256 << 20 };

const char *gc_info_size(uint64_t bytes, char text[static 16])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    int unit = 0;

    for (; bytes >= 1024; bytes /= 1024, unit++)
        size /= 1024;
    snprintf(text, 16, "%.*f %s", unit && size < 10, size, units[unit]);
    return text;
}

/* The rest of the first line of a file that starts with `key`. */
static void read_line(const char *path, const char *key, char value[static GC_INFO_TEXT])
{
    FILE *file = fopen(path, "re");
    char line[GC_INFO_TEXT];

    if (!file)
        return;
    while (!*value && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            const char *rest = line + strlen(key) + strspn(line + strlen(key), " \t:");

            snprintf(value, GC_INFO_TEXT, "%.*s", (int)strcspn(rest, "\n"), rest);
        }
    }
    fclose(file);
}

static void examine_host(struct gc_machine *machine)
{
    const char *pretend = getenv("NCCL_HOSTID");
    struct utsname system = {0};
    cpu_set_t allowed;

    uname(&system);
    KEEP(machine->host, pretend && *pretend ? pretend : system.nodename);
    KEEP(machine->processor, system.machine);
    read_line("/proc/cpuinfo", "model name", machine->cpu_model);
    machine->cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static int attribute(int device, int which)
{
    int value = 0;

    return gc_cuda.cuDeviceGetAttribute(&value, which, device) == GC_CUDA_SUCCESS ? value : 0;
}

static void examine_gpu(struct gc_info_gpu *gpu, int ordinal)
{
    gc_CUuuid uuid;
    int device = 0;

    if (gc_cuda.cuDeviceGet(&device, ordinal) != GC_CUDA_SUCCESS)
        return;
    gc_cuda.cuDeviceGetName(gpu->name, sizeof gpu->name, device);
    gc_cuda.cuDeviceGetPCIBusId(gpu->pci, sizeof gpu->pci, device);
    for (char *digit = gpu->pci; *digit; digit++) /* as Linux and gpurun write it */
        if (*digit >= 'A' && *digit <= 'F')
            *digit += 'a' - 'A';
    if (gc_cuda.cuDeviceGetUuid(&uuid, device) == GC_CUDA_SUCCESS) {
        size_t used = (size_t)KEEP(gpu->uuid, "GPU");

        for (int i = 0; i < 16; i++)
            used += (size_t)snprintf(gpu->uuid + used, sizeof gpu->uuid - used, "%s%02x",
                                     i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", uuid.bytes[i] & 0xff);
    }
    snprintf(gpu->capability, sizeof gpu->capability, "%d.%d",
             attribute(device, GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
             attribute(device, GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    gpu->multiprocessors = attribute(device, GC_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu->mps = attribute(device, GC_CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
}

static void examine_cuda(struct gc_machine *machine, const struct gc_settings *settings)
{
    read_line("/sys/module/nvidia/version", "", machine->kernel_module);
    gc_cuda_driver_version();
    if (settings->device == GPUCOLL_DEVICE_NONE)
        KEEP(machine->cuda_error, "GPUCOLL_DEVICE is none.\nUnset it to use GPUs.");
    else if (gc_cuda_load() != GPUCOLL_OK)
        KEEP(machine->cuda_error, gpucoll_last_error());
    for (; machine->gpu_count < gc_cuda.device_count && machine->gpu_count < GC_INFO_GPUS; machine->gpu_count++)
        examine_gpu(&machine->gpus[machine->gpu_count], machine->gpu_count);
}

/* Where the loader looks for them: beside this program in the build tree, or else in the installation. */
static void examine_plugins(struct gc_info_mpi *mpi)
{
    static const char *const places[] = {".", GC_BINDIR_TO_LIBDIR};
    char folder[PATH_MAX], path[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", folder))
        return;
    *strrchr(folder, '/') = '\0';
    for (enum gc_mpi_family family = GC_FAMILY_OPENMPI; family <= GC_FAMILY_MPICH; family++) {
        bool found = false;

        for (size_t i = 0; !found && i < sizeof places / sizeof *places; i++) {
            snprintf(path, sizeof path, "%s/%s/gpucoll/mpi-%s.so", folder, places[i], gc_mpi_builds[family].name);
            found = access(path, R_OK) == 0;
        }
        if (found)
            mpi->plugins[mpi->plugin_count++] = gc_mpi_builds[family].name;
    }
}

/* The loader finds only the default MPI. gpurun also finds any whose mpirun is in PATH, and names it to the ranks. */
static gpucoll_status_t load_mpi(void)
{
    const char *named = getenv(GC_MPI_LIBRARY_VARIABLE);
    struct gc_launcher mpirun = {0};
    char *library = NULL;

    if (gc_mpi_load() == GPUCOLL_OK && !gc_mpi_is_loaded() && !(named && *named) && gc_mpirun_for_any_program(&mpirun))
        library = gc_mpirun_library(&mpirun);
    if (library)
        dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
    free(library);
    free(mpirun.path);
    return gc_mpi_require();
}

static void examine_mpi(struct gc_info_mpi *mpi)
{
    struct gc_launcher mpirun = {0};
    enum gc_mpi_family family;

    examine_plugins(mpi);
    if (load_mpi() != GPUCOLL_OK) {
        KEEP(mpi->error, gpucoll_last_error());
        return;
    }
    mpi->path = gc_mpi_library.path;
    snprintf(mpi->version, sizeof mpi->version, "%.200s", gc_mpi_library.version);
    for (char *tab = mpi->version; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    family = gc_mpi_family_of(mpi->path);
    if (gc_mpirun_for_library(&mpirun, mpi->path, family ? family : GC_FAMILY_OTHER))
        KEEP(mpi->launcher, mpirun.path);
    free(mpirun.path);
}

static void examine_shm(struct gc_machine *machine)
{
    struct statvfs status;

    if (statvfs("/dev/shm", &status) != 0 || access("/dev/shm", W_OK) != 0) {
        snprintf(machine->shm_error, sizeof machine->shm_error, "it cannot be written: %s.\nMount a tmpfs there.",
                 strerror(errno));
        return;
    }
    machine->shm_bytes = (uint64_t)status.f_blocks * status.f_frsize;
    machine->shm_free = (uint64_t)status.f_bavail * status.f_frsize;
    if (machine->shm_bytes && machine->shm_free < SMALL_SHM)
        KEEP(machine->shm_error, "so little may not hold the shared buffers of many ranks, or NCCL's.\n"
                                 "Remove old files from it, or give a container --shm-size=1g.");
}

static void examine_backends(struct gc_machine *machine, const struct gc_settings *settings)
{
    static const struct {
        const char *name;
        bool needs_gpu;
    } known[GC_INFO_BACKENDS] = {{"ipc", true}, {"nccl", true}, {"shm", false}, {"mpi", false}};

    for (int i = 0; i < GC_INFO_BACKENDS; i++) {
        struct gc_info_backend *backend = &machine->backends[i];

        backend->name = known[i].name;
        backend->listed = strstr(settings->backends, backend->name);
        if (known[i].needs_gpu && *machine->cuda_error)
            memcpy(backend->error, machine->cuda_error, sizeof backend->error);
        else if (gpucoll_backend_available(backend->name) != GPUCOLL_OK)
            KEEP(backend->error, gpucoll_last_error());
    }
}

void gc_machine_examine(struct gc_machine *machine, const struct gc_settings *settings)
{
    memset(machine, 0, sizeof *machine);
    examine_host(machine);
    examine_cuda(machine, settings);
    examine_mpi(&machine->mpi);
    examine_shm(machine);
    examine_backends(machine, settings);
}
