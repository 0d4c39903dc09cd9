/* Drawn calls of MPI_Pack and MPI_Unpack, on several parts of one packed buffer. */
#include "tests/cuda_aware/operand.h"

enum { PARTS = 3 };

static void transfer(struct operand *data, const struct operand *packed, int *position, bool packs)
{
#if MPI_VERSION >= 4
    MPI_Count wide = *position;

    if (large_counts) {
        packs ? CALL(Pack_c, data->at, data->count, data->type, packed->at, packed->count, &wide, WORLD)
              : CALL(Unpack_c, packed->at, packed->count, &wide, data->at, data->count, data->type, WORLD);
        *position = (int)wide;
        return;
    }
#endif
    packs ? CALL(Pack, data->at, data->count, data->type, packed->at, packed->count, position, WORLD)
          : CALL(Unpack, packed->at, packed->count, position, data->at, data->count, data->type, WORLD);
}

static void transfer_all(const struct signature *parts, int count, const struct operand *packed, bool packs)
{
    int position = 0;

    for (int i = 0; i < count; i++) {
        /* MPICH refuses MPI_BOTTOM in these calls. */
        struct operand data =
            (ON_MPICH ? draw_relative : draw_exact)(packs ? "the source" : "the unpacked data", &parts[i]);

        transfer(&data, packed, &position, packs);
        record("the position", position);
        finish(&data);
    }
}

void case_packing(void)
{
    const int count = 1 + shared(PARTS);
    struct signature parts[PARTS];
    struct operand packed;
    int room = own(2) * own(100);

    for (int i = 0, bytes; i < count; i++) {
        parts[i] = draw_signature(MPI_DATATYPE_NULL, draw_bytes());
        CALL(Pack_size, parts[i].grain * parts[i].grains, parts[i].base, WORLD, &bytes);
        room += bytes;
    }
    packed = create_operand("the packed data", MPI_PACKED, room);
    transfer_all(parts, count, &packed, true);
    transfer_all(parts, count, &packed, false);
    finish(&packed);
}
