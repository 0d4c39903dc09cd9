#include "bindings/mpi/overrun.h"

#include <pthread.h>

#ifdef OPEN_MPI
/* The types for these powers of two are kept. A larger block of the pool is guarded. */
enum { LEAST_BITS = 8, MOST_BITS = 18 };

static MPI_Datatype kept[MOST_BITS + 1];

/* One more byte, which only a truncated message reaches, lies on the last. So the type is not contiguous. */
static int create_type(size_t bytes, MPI_Datatype *type)
{
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
    int code = gm_bytes_type((MPI_Count)bytes, 0, &parts[0]);

    if (code != MPI_SUCCESS)
        return code;
    code = PMPI_Type_create_struct(2, (const int[]){1, 1}, (const MPI_Aint[]){0, (MPI_Aint)bytes - 1}, parts, type);
    PMPI_Type_free(&parts[0]);
    return code == MPI_SUCCESS ? PMPI_Type_commit(type) : code;
}

static void create_kept(void)
{
    for (int bits = LEAST_BITS; bits <= MOST_BITS; bits++)
        create_type((size_t)1 << bits, &kept[bits]);
}

static int bits_for(size_t bytes)
{
    return bytes <= 1 << LEAST_BITS ? LEAST_BITS : 64 - __builtin_clzll(bytes - 1);
}

size_t gm_overrun_room(size_t bytes)
{
    return bits_for(bytes) <= MOST_BITS ? (size_t)1 << bits_for(bytes) : bytes;
}

int gm_overrun_type(const struct gm_block *block, MPI_Datatype *type, bool *is_new)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int bits = bits_for(block->bytes);
    int code;

    *type = MPI_DATATYPE_NULL;
    if (gm_block_is_guarded(block))
        return MPI_SUCCESS;
    pthread_once(&once, create_kept);
    if (bits <= MOST_BITS && kept[bits]) {
        *type = kept[bits];
        return MPI_SUCCESS;
    }
    code = create_type(block->bytes, type);
    *is_new = code == MPI_SUCCESS;
    return code;
}

#else
size_t gm_overrun_room(size_t bytes)
{
    return bytes;
}

int gm_overrun_type(const struct gm_block *block, MPI_Datatype *type, bool *is_new)
{
    (void)block;
    *type = MPI_DATATYPE_NULL;
    *is_new = false;
    return MPI_SUCCESS;
}
#endif
