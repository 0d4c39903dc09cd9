/* libnvidia-ml.so.1: every GPU of the pretend machine, in PCI order. */
#include <stdio.h>
#include <string.h>

#include "tests/mock/machine.h"

enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7, UNKNOWN = 999 };

struct pci_info {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

static const char devices[GPUS_MAX]; /* a handle is the address of one */
static int users;

static int enter(const char *function)
{
    if (users == 0)
        return misuse(UNINITIALIZED, "%s before nvmlInit_v2", function);
    return told_to_fail(function) ? UNKNOWN : 0;
}

static int enter_device(const char *function, const char *device)
{
    if ((uintptr_t)device - (uintptr_t)devices >= (uintptr_t)gpu_count())
        return misuse(INVALID_ARGUMENT, "%s: no such device", function);
    return enter(function);
}

static int give_text(char *to, unsigned size, const char *text)
{
    if (strlen(text) >= size)
        return INSUFFICIENT_SIZE;
    memcpy(to, text, strlen(text) + 1);
    return 0;
}

EXPORT int nvmlInit_v2(void)
{
    if (told_to_fail(__func__))
        return UNKNOWN;
    users++;
    return 0;
}

EXPORT int nvmlShutdown(void)
{
    int error = enter(__func__);

    if (!error)
        users--;
    return error;
}

EXPORT int nvmlDeviceGetCount_v2(unsigned *count)
{
    int error = enter(__func__);

    if (!error)
        *count = (unsigned)gpu_count();
    return error;
}

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device)
{
    int error = index < (unsigned)gpu_count() ? enter(__func__) : INVALID_ARGUMENT;

    if (!error)
        *device = &devices[index];
    return error;
}

EXPORT int nvmlDeviceGetUUID(const char *device, char *uuid, unsigned size)
{
    int error = enter_device(__func__, device);
    char text[UUID_TEXT];

    if (error)
        return error;
    gpu_uuid_text((int)(device - devices), text);
    return give_text(uuid, size, text);
}

EXPORT int nvmlDeviceGetName(const char *device, char *name, unsigned size)
{
    int error = enter_device(__func__, device);

    return error ? error : give_text(name, size, GPU_NAME);
}

EXPORT int nvmlDeviceGetPciInfo_v3(const char *device, struct pci_info *pci)
{
    int error = enter_device(__func__, device);

    if (error)
        return error;
    *pci = (struct pci_info){.bus = gpu_bus((int)(device - devices)), .device_id = 0x233010de};
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "0000:%02X:00.0", pci->bus & 0xff);
    snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0", pci->bus);
    return 0;
}
