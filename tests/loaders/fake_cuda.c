/* A driver that only starts, or fails to: FAKE_CUDA_VERSION, _INIT (cuInit's result), _GPUS, _LACKS and _TRACE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int number(const char *variable, int otherwise)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

int cuDriverGetVersion(int *version)
{
    *version = number("FAKE_CUDA_VERSION", 12040);
    return *version ? 0 : 34; /* as the toolkit's stub does */
}

int cuInit(unsigned flags)
{
    if (getenv("FAKE_CUDA_TRACE"))
        fprintf(stderr, "cuInit(%u)\n", flags);
    return number("FAKE_CUDA_INIT", 0);
}

static int count_devices(int *count)
{
    *count = number("FAKE_CUDA_GPUS", 1);
    return 0;
}

static int not_supported(void)
{
    return 801;
}

int cuGetProcAddress(const char *name, void **address, int version, unsigned long long flags)
{
    const char *lacks = getenv("FAKE_CUDA_LACKS");

    if (flags || version > number("FAKE_CUDA_VERSION", 12040))
        return 1;
    if (lacks && strcmp(name, lacks) == 0)
        *address = NULL;
    else if (strcmp(name, "cuInit") == 0)
        *address = (void *)cuInit;
    else if (strcmp(name, "cuDeviceGetCount") == 0)
        *address = (void *)count_devices;
    else
        *address = (void *)not_supported;
    return 0;
}
