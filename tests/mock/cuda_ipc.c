/* The mock driver: memory that other processes import, from their own GPU or over a link. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mock/cuda_memory.h"

enum { HANDLE_MAGIC = 0x49504331 };

struct ipc_handle {
    uint32_t magic;
    int pid, fd, gpu;
    uint64_t size, inode;
};

static uint64_t inode_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

int cuIpcGetMemHandle(gc_CUipcMemHandle *handle, gc_CUdeviceptr address)
{
    struct block block = find_block(address);
    struct ipc_handle ours = {HANDLE_MAGIC, getpid(), block.fd, block.gpu, block.size, 0};
    int error = enter_context(__func__);

    if (error)
        return error;
    if (block.kind != DEVICE || block.origin != ALLOCATED || block.gpu != current_gpu())
        return misuse(INVALID_VALUE, "cuIpcGetMemHandle of memory that cuMemAlloc did not give in this context");
    ours.inode = inode_of(block.fd);
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &ours, sizeof ours);
    return 0;
}

int cuIpcOpenMemHandle(gc_CUdeviceptr *address, gc_CUipcMemHandle handle, unsigned flags)
{
    struct block block = {.kind = DEVICE, .origin = IMPORTED, .fd = -1};
    static _Atomic uint64_t being_opened;
    struct ipc_handle theirs;
    char path[64];
    int error = enter_uncaptured(__func__);

    if (error)
        return error;
    memcpy(&theirs, &handle, sizeof theirs);
    if (theirs.magic != HANDLE_MAGIC || flags > GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return misuse(INVALID_VALUE, "cuIpcOpenMemHandle with a bad handle or flags");
    if (theirs.pid == getpid())
        return misuse(INVALID_CONTEXT, "cuIpcOpenMemHandle in the process that made the handle");
    block.link = link_between(current_gpu(), theirs.gpu);
    if (theirs.gpu != current_gpu() && (!flags || ordinal_of(theirs.gpu) < 0 || block.link == NO_LINK))
        return misuse(PEER_ACCESS_UNSUPPORTED, "cuIpcOpenMemHandle of another GPU's memory, with no peer access");
    snprintf(path, sizeof path, "/proc/%d/fd/%d", theirs.pid, theirs.fd);
    if (atomic_exchange(&being_opened, theirs.inode) == theirs.inode)
        return misuse(ALREADY_MAPPED, "cuIpcOpenMemHandle of a handle that another thread is opening");

    int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd >= 0 && inode_of(fd) == theirs.inode) {
        block.size = theirs.size;
        block.bytes = map_or_crash(block.size, PROT_READ | PROT_WRITE, block.link == LOSING_LINK ? -1 : fd);
        *address = add_block(block);
    }
    if (fd >= 0)
        close(fd);
    atomic_store(&being_opened, 0);
    /* No program can rule out that the other process has died. */
    snprintf(path, sizeof path, "/proc/%d/exe", theirs.pid);
    if (!block.size && access(path, F_OK) != 0)
        return INVALID_HANDLE;
    return block.size ? 0 : misuse(INVALID_HANDLE, "cuIpcOpenMemHandle of memory that has been freed");
}

int cuIpcCloseMemHandle(gc_CUdeviceptr address)
{
    return release_block(__func__, IMPORTED, address);
}
