#include "runtime/mpi/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "runtime/base/host_info.h"
#include "runtime/base/settings.h"

#define TEXT(name) #name
#define NAME_OF(macro) TEXT(macro)

enum { VERSION_MAX = 16384, ANCESTORS_MAX = 8 };

static const struct family {
    const char *name;
    const char *variable; /* that its launchers set */
    const char *configured;
    const char *sonames[3];
} families[] = {
    {"openmpi", "OMPI_COMM_WORLD_SIZE", GC_OPENMPI_LIBRARY, {"libmpi.so.40"}},
    {"mpich", "MPI_LOCALNRANKS", GC_MPICH_LIBRARY, {"libmpi.so.12", "libmpich.so.12"}},
};

struct gc_mpi_api gc_mpi;
struct gc_mpi_library gc_mpi_library;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool loaded;

bool gc_mpi_is_loaded(void)
{
    return atomic_load_explicit(&loaded, memory_order_acquire);
}

gpucoll_status_t gc_mpi_check(int error, const char *what)
{
    char text[GC_MPI_TEXT_MAX];

    if (!error)
        return GPUCOLL_OK;
    gc_mpi.error_string(error, text);
    return gc_fail(GPUCOLL_ERR_SYSTEM, "%s failed: %s", what, text);
}

/* Where the plug-in will look. A profiler or the interposer defines other names of MPI's, but not this one. */
static void *find_version_function(void)
{
    return dlsym(RTLD_DEFAULT, "PMPI_Get_library_version");
}

/* A module of Python's, say, keeps the MPI that it has loaded to itself. */
static void publish_resident(void)
{
    for (const struct link_map *map = _r_debug.r_map; map && !find_version_function(); map = map->l_next)
        if (strncmp(basename(map->l_name), "libmpi", strlen("libmpi")) == 0)
            dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* NULL if it has neither interface. The standard's own, which MPICH also offers, is a third. */
static const struct family *identify(void *version_function)
{
    static const char *const derived_from_mpich[] = {"MPICH", "Intel", "MVAPICH"};
    static char version[VERSION_MAX];
    Dl_info file = {.dli_fname = ""};

    dladdr(version_function, &file);
    ((int (*)(char *, int *))version_function)(version, &(int){0});
    snprintf(gc_mpi_library.path, sizeof gc_mpi_library.path, "%s", file.dli_fname);
    snprintf(gc_mpi_library.version, sizeof gc_mpi_library.version, "%.*s", (int)strcspn(version, ",\n"), version);
    if (strstr(basename(file.dli_fname), "_abi"))
        return NULL;
    if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world"))
        return &families[0];
    for (size_t i = 0; i < sizeof derived_from_mpich / sizeof *derived_from_mpich; i++)
        if (strstr(version, derived_from_mpich[i]))
            return &families[1];
    return NULL;
}

/* In the folder gpucoll beside the library. Some commands have the library's code in themselves. */
static void *open_plugin(const struct family *family)
{
    char folder[PATH_MAX] = "", path[2 * PATH_MAX];
    struct link_map *self = NULL;

    if (!dladdr1(&loaded, &(Dl_info){0}, (void **)&self, RTLD_DL_LINKMAP))
        return NULL;
    if (*self->l_name)
        dlinfo(self, RTLD_DI_ORIGIN, folder);
    else if (realpath("/proc/self/exe", folder))
        *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/gpucoll/mpi-%s.so", folder, family->name);
    if (!*self->l_name && access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s/" GC_BINDIR_TO_LIBDIR "/gpucoll/mpi-%s.so", folder, family->name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static gpucoll_status_t attach(void)
{
    const struct gc_mpi_api *table;
    const struct family *family;
    void *plugin;

    publish_resident();
    if (!find_version_function())
        return GPUCOLL_OK;
    family = identify(find_version_function());
    if (!family)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "gpucoll has no plug-in for the binary interface of %s (%.300s).\n"
                       "Use an MPI that derives from Open MPI or MPICH, or gpucoll_comm_from_id.",
                       gc_mpi_library.version, gc_mpi_library.path);
    plugin = open_plugin(family);
    table = plugin ? dlsym(plugin, NAME_OF(GC_MPI_PLUGIN_TABLE)) : NULL;
    if (!table)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "gpucoll has no plug-in for %s: %.400s.\n"
                       "Build gpucoll with that MPI's mpicc in MPICC, or use gpucoll_comm_from_id.",
                       gc_mpi_library.version, dlerror());
    gc_mpi = *table;
    atomic_store_explicit(&loaded, true, memory_order_release);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_mpi_attach(void)
{
    gpucoll_status_t status;

    pthread_mutex_lock(&lock);
    status = gc_mpi_is_loaded() ? GPUCOLL_OK : attach();
    pthread_mutex_unlock(&lock);
    return status;
}

static bool open_library(const char *path)
{
    return *path && dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
}

static pid_t parent_of(pid_t pid)
{
    char text[512] = "";
    const char *end;
    FILE *file;

    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    file = fopen(text, "re");
    if (!file)
        return 0;
    end = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    return end ? (pid_t)strtol(end + strlen(") S "), NULL, 10) : 0;
}

/* Two releases of one family need not work with each other's launcher, so the library beside that comes first. */
static bool open_beside_launcher(const struct family *family)
{
    static const char *const launchers[] = {"orte", "prte", "mpirun", "hydra"};
    char link[32], program[PATH_MAX], path[PATH_MAX + 64];
    pid_t pid = getppid();

    for (int level = 0; pid > 1 && level < ANCESTORS_MAX; level++, pid = parent_of(pid)) {
        snprintf(link, sizeof link, "/proc/%d/exe", pid);
        for (size_t i = 0; realpath(link, program) && i < sizeof launchers / sizeof *launchers; i++) {
            if (strncmp(basename(program), launchers[i], strlen(launchers[i])) != 0)
                continue;
            snprintf(path, sizeof path, "%.*s../lib/%s", (int)(basename(program) - program), program,
                     family->sonames[0]);
            return open_library(path);
        }
    }
    return false;
}

static bool open_family(const struct family *family)
{
    if ((getenv(family->variable) && open_beside_launcher(family)) || open_library(family->configured))
        return true;
    for (const char *const *soname = family->sonames; *soname; soname++)
        if (open_library(*soname))
            return true;
    return false;
}

/* The launcher's, or else the default one. NULL if there is neither. */
static const struct family *choose_family(void)
{
    const struct family *chosen = NULL;

    for (const struct family *family = families; family < families + sizeof families / sizeof *families; family++) {
        if (getenv(family->variable))
            return family;
        if (strcmp(family->name, GC_MPI_FAMILY) == 0)
            chosen = family;
    }
    return chosen;
}

/* Open MPI aborts in a step of srun's that has no PMIx, and one task has no use for it. */
static bool is_lone_task(struct gc_launch launch)
{
    return launch.size == 1 && strcmp(launch.size_variable, "SLURM_STEP_NUM_TASKS") == 0 && !getenv("PMIX_RANK");
}

static gpucoll_status_t open_chosen_library(void)
{
    const struct gc_launch launch = gc_launch();
    const struct family *family = choose_family();
    struct gc_settings settings = {0};
    const gpucoll_status_t status = gc_settings_parse(&settings, GC_SETTING_MPI_LIBRARY,
                                                      secure_getenv(gc_setting_table[GC_SETTING_MPI_LIBRARY].name));

    if (status || strcmp(settings.mpi_library, GC_NO_LIBRARY) == 0 || (!*settings.mpi_library && is_lone_task(launch)))
        return status;
    if (*settings.mpi_library && (!open_library(settings.mpi_library) || !find_version_function()))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "GPUCOLL_MPI_LIBRARY is not an MPI library: %.400s.\nName a libmpi.so, or unset it.", dlerror());
    if (*settings.mpi_library || (family && open_family(family)) || launch.size <= 1 ||
        gc_launch_is_without_mpi(launch))
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "a launcher has started %d ranks (%s), and its MPI library was not found.\n"
                   "Name that library in GPUCOLL_MPI_LIBRARY, or start the job with gpurun.",
                   launch.size, launch.size_variable);
}

gpucoll_status_t gc_mpi_load(void)
{
    gpucoll_status_t status = gc_mpi_attach();

    if (status || gc_mpi_is_loaded())
        return status;
    status = open_chosen_library();
    return status ? status : gc_mpi_attach();
}

gpucoll_status_t gc_mpi_open_library(const char **family)
{
    const gpucoll_status_t status = find_version_function() ? GPUCOLL_OK : open_chosen_library();
    const struct family *found = !status && find_version_function() ? identify(find_version_function()) : NULL;

    *family = found ? found->name : NULL;
    return status;
}

gpucoll_status_t gc_mpi_require(void)
{
    const gpucoll_status_t status = gc_mpi_load();

    if (status || gc_mpi_is_loaded())
        return status;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "no MPI library was found, or GPUCOLL_MPI_LIBRARY is none.\n"
                                            "Install Open MPI or MPICH, or name its library in GPUCOLL_MPI_LIBRARY.");
}
