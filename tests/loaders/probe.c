/* Takes the steps that its arguments name, in order, and prints what the loaders made of each. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "runtime/cuda/loader.h"
#include "runtime/nccl/loader.h"

static void ask(const char *library)
{
    const char *path = NULL;
    const char *version = NULL;
    const gpucoll_status_t status = gpucoll_library(library, &path, &version);

    if (status == GPUCOLL_OK)
        printf("%s %s at %s\n", library, version, path);
    else
        printf("%s: %s\n", gpucoll_status_name(status), gpucoll_last_error());
}

static void start_driver(void)
{
    if (gc_cuda_load() == GPUCOLL_OK)
        printf("%d GPUs, %s cuStreamGetId\n", gc_cuda.device_count, gc_cuda.cuStreamGetId ? "with" : "without");
    else
        printf("%s: %s\n", gc_cuda.broken ? "broken" : "quiet", gpucoll_last_error());
}

static void survey(void)
{
    for (const struct gc_nccl_candidate *candidate = gc_nccl_survey(); candidate; candidate = candidate->next)
        printf("%s: %s: %s\n", candidate->path, candidate->taken ? "taken" : "passed over", candidate->reason);
}

static void import(const char *path, int scope)
{
    void *handle = dlopen(path, RTLD_NOW | scope);
    int (*version)(void) = NULL;

    if (!handle) {
        printf("import failed: %s\n", dlerror());
        return;
    }
    *(void **)&version = dlsym(handle, "torch_nccl_version");
    if (version)
        printf("torch runs %d\n", version());
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "start") == 0)
            start_driver();
        else if (strcmp(argv[i], "survey") == 0)
            survey();
        else if (strcmp(argv[i], "call") == 0)
            printf("gpucoll runs %d\n", gc_nccl_load() == GPUCOLL_OK ? gc_nccl.ncclGroupStart() : 0);
        else if (strncmp(argv[i], "global:", strlen("global:")) == 0)
            import(strchr(argv[i], ':') + 1, RTLD_GLOBAL);
        else if (strncmp(argv[i], "local:", strlen("local:")) == 0)
            import(strchr(argv[i], ':') + 1, RTLD_LOCAL);
        else
            ask(argv[i]);
    }
    return 0;
}
