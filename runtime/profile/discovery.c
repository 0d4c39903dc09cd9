#include "runtime/profile/discovery.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config.h"
#include "runtime/base/host_info.h"
#include "runtime/debug/text.h"

enum { ARGUMENTS_MAX = 8 };

/* A preloaded MPI or NCCL is the program's alone. NULL if memory has run out. */
static char **copy_environment(void)
{
    size_t count = 0, kept = 0;
    char **copy;

    while (environ[count])
        count++;
    copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        if (!gc_text_starts(environ[i], "LD_PRELOAD="))
            copy[kept++] = environ[i];
    return copy;
}

/* In a session of its own, since it must outlast the signals that end the job. Returns an error number. */
static int spawn(const char *const *command, int input, int output, pid_t *pid)
{
    char **environment = copy_environment();
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    error = environment ? posix_spawnp(pid, command[0], &actions, &attributes, (char **)command, environment) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return error;
}

/* It writes its address, or else what went wrong, and closes the pipe. */
static gpucoll_status_t read_address(int fd, struct gc_address *address)
{
    char text[GC_MESSAGE_MAX];
    size_t used = 0;

    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, text + used, sizeof text - 1 - used))) > 0;)
        used += (size_t)got;
    text[used] = '\0';
    if (gc_wire_read_address(text, address))
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_SYSTEM, "%s",
                   used ? text : "gpurun did not collect the profile.\nUse the gpurun of this release of gpucoll.");
}

gpucoll_status_t gc_collector_spawn(const char *gpurun, const char *const *arguments,
                                    struct gc_collector_handle *handle)
{
    const char *command[ARGUMENTS_MAX] = {gpurun, GC_COLLECTOR_FLAG};
    int input[2] = {-1, -1}, output[2] = {-1, -1}, error;
    gpucoll_status_t status;

    for (int i = 0; arguments[i]; i++)
        command[2 + i] = arguments[i];
    error =
        pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) ? errno : spawn(command, input[0], output[1], &handle->pid);
    close(input[0]);
    close(output[1]);
    status = error ? gc_fail_errno(error, "start gpurun, which collects the profile")
                   : read_address(output[0], &handle->address);
    close(output[0]);
    handle->hold = status ? -1 : input[1];
    if (status)
        close(input[1]);
    if (status && !error)
        TEMP_FAILURE_RETRY(waitpid(handle->pid, NULL, 0));
    return status;
}

/* The one that was installed with this library, or else any on the PATH. */
static const char *find_gpurun(char path[static PATH_MAX])
{
    Dl_info library = {.dli_fname = ""};
    const char *slash;

    dladdr((void *)&gc_wire_protocol, &library);
    slash = strrchr(library.dli_fname, '/');
    snprintf(path, PATH_MAX, "%.*s/" GC_LIBDIR_TO_BINDIR "/gpurun", slash ? (int)(slash - library.dli_fname) : 0,
             library.dli_fname);
    return slash && access(path, X_OK) == 0 ? path : "gpurun";
}

gpucoll_status_t gc_collector_find(const char *folder, struct gc_collector_handle *handle)
{
    const char *given = secure_getenv(GC_COLLECTOR_VARIABLE);
    const struct gc_launch launch = gc_launch();
    const bool is_one_host = launch.size > 0 && launch.size == launch.local_size;
    char path[PATH_MAX];
    gpucoll_status_t status;

    *handle = (struct gc_collector_handle){.hold = -1};
    if (given && gc_wire_read_address(given, &handle->address))
        return GPUCOLL_OK;
    status = gc_collector_spawn(find_gpurun(path),
                                (const char *[]){folder, is_one_host ? "local" : "network", "elected", NULL}, handle);
    if (!status)
        TEMP_FAILURE_RETRY(waitpid(handle->pid, NULL, 0)); /* an elected one is no child of ours */
    return status;
}
