/*
 * A copy holds the blocks packed, one after the other. MPI gets the same counts as the program gave, of a type of the
 * same size that has no gaps, so it picks the algorithm that it picks on the ranks with host buffers.
 */
#include "bindings/mpi/staged_buffer.h"

#include <limits.h>
#include <stdlib.h>

#include "bindings/mpi/shape.h"

enum { ALIGNMENT = 64 };

/* One or more blocks that follow each other. */
struct gm_part {
    struct gm_piece piece;
    size_t start;   /* in the copy */
    size_t written; /* the bytes that go back */
    bool is_read, has_type;
    MPI_Datatype type; /* that we have made */
    char *mirror;      /* where MPI has the elements in their own layout, or NULL */
};

static struct gm_run block_of(const struct gm_buffer *buffer, const struct gm_blocks *blocks, int index)
{
    return blocks ? gm_block_after((struct gm_run){0}, blocks, index)
                  : (struct gm_run){(MPI_Count)buffer->count * index, buffer->count};
}

static bool is_touched(const struct gm_buffer_use *use, int index, struct gm_run block)
{
    return block.count > 0 && (!use->peers || use->peers[index] != MPI_PROC_NULL);
}

static bool allocate_parts(struct gm_staged_buffer *staged, int count)
{
    if (!staged->parts)
        staged->parts = calloc((size_t)count, sizeof *staged->parts);
    return staged->parts != NULL;
}

static void set_use(struct gm_part *part, const struct gm_buffer_use *use, int index)
{
    part->is_read = use->read == index || use->read == GM_ALL_BLOCKS;
    part->written = use->writes && use->read != index ? part->piece.bytes : 0;
}

static int make_type(struct gm_part *part, MPI_Aint offset)
{
    const int code = gm_bytes_type(part->piece.layout->size, offset, &part->type);

    part->has_type = code == MPI_SUCCESS;
    return code;
}

/* As in MPI_Alltoallw. Its own type leads from the program's offset to its copy, so other blocks stay as they are. */
static int stage_typed_block(struct gm_staged_buffer *staged, void *address, struct gm_run block, int device, int index,
                             const struct gm_buffer_use *use)
{
    struct gm_part *part = &staged->parts[staged->part_count++];
    int code = gm_piece_open(&part->piece, address, block.count, staged->types[index], device);

    if (code == MPI_SUCCESS)
        code = gm_piece_reserve(&part->piece, part->piece.bytes);
    if (code == MPI_SUCCESS)
        code = make_type(part, (MPI_Aint)((uintptr_t)part->piece.packed - (uintptr_t)address));
    if (code != MPI_SUCCESS)
        return code;
    staged->types[index] = part->type;
    set_use(part, use, index);
    return part->is_read ? gm_piece_fetch(&part->piece) : code;
}

static bool copy_types(struct gm_staged_buffer *staged, struct gm_blocks *blocks, const struct gm_buffer_use *use)
{
    if (staged->types)
        return true;
    staged->types = calloc((size_t)use->blocks + (size_t)use->spare_types, sizeof(MPI_Datatype));
    if (!staged->types)
        return false;
    for (int index = 0; index < use->blocks; index++)
        staged->types[index] = blocks->types[index];
    blocks->types = staged->types;
    return true;
}

static int stage_typed_blocks(struct gm_staged_buffer *staged, const struct gm_buffer *buffer, struct gm_blocks *blocks,
                              const struct gm_buffer_use *use)
{
    int code = MPI_SUCCESS;

    for (int index = 0; code == MPI_SUCCESS && index < use->blocks; index++) {
        const struct gm_run block = block_of(buffer, blocks, index);
        void *address = gm_offset(buffer->address, block.start);
        const int device =
            is_touched(use, index, block) ? gm_layout_locate(address, block.count, blocks->types[index]) : GM_HOST;

        if (device == GM_HOST)
            continue;
        if (!allocate_parts(staged, use->blocks) || !copy_types(staged, blocks, use))
            return MPI_ERR_NO_MEM;
        code = stage_typed_block(staged, address, block, device, index, use);
    }
    return code;
}

static int locate_blocks(const struct gm_buffer *buffer, const struct gm_blocks *blocks,
                         const struct gm_buffer_use *use)
{
    for (int index = 0; index < use->blocks; index++) {
        const struct gm_run block = block_of(buffer, blocks, index);

        if (is_touched(use, index, block))
            return gm_layout_locate(
                gm_offset(buffer->address, block.start ? block.start * gm_type_extent(buffer->type) : 0), block.count,
                buffer->type);
    }
    return GM_HOST;
}

/* Add a block that starts `place` elements into the copy, to the last part if it follows that on both sides. */
static int add_block(struct gm_staged_buffer *staged, const struct gm_buffer *buffer, int device, struct gm_run block,
                     MPI_Count place, bool may_join)
{
    struct gm_part *part = &staged->parts[staged->part_count ? staged->part_count - 1 : 0];
    const struct gm_layout *layout = part->piece.layout;
    void *address = gm_offset(buffer->address, block.start * (layout ? layout->extent : gm_type_extent(buffer->type)));
    int code;

    if (layout && may_join && part->start + part->piece.bytes == (size_t)(place * layout->size) &&
        gm_offset(part->piece.address, (MPI_Count)part->piece.bytes / layout->size * layout->extent) == address) {
        part->piece.bytes += (size_t)(block.count * layout->size);
        return MPI_SUCCESS;
    }
    part = &staged->parts[staged->part_count++];
    code = gm_piece_open(&part->piece, address, block.count, buffer->type, device);
    if (code == MPI_SUCCESS)
        part->start = (size_t)(place * part->piece.layout->size);
    return code;
}

static bool set_offset(void *offsets, const struct gm_blocks *blocks, int index, MPI_Count offset)
{
    if (blocks->wide_offsets)
        ((MPI_Aint *)offsets)[index] = (MPI_Aint)offset;
    else
        ((int *)offsets)[index] = (int)offset;
    return blocks->wide_offsets || offset <= INT_MAX;
}

/* Make the parts, and count the elements of the copy. */
static int cut_into_parts(struct gm_staged_buffer *staged, const struct gm_buffer *buffer,
                          const struct gm_blocks *blocks, const struct gm_buffer_use *use, int device, MPI_Count *place)
{
    for (int index = 0; index < use->blocks; index++) {
        const struct gm_run block = block_of(buffer, blocks, index);
        const bool may_join = use->read < 0 || (index != use->read && staged->part_count &&
                                                !staged->parts[staged->part_count - 1].is_read);

        if (block.count > 0 && blocks && !set_offset(staged->offsets, blocks, index, *place))
            return MPI_ERR_COUNT;
        if (is_touched(use, index, block)) {
            const int code = add_block(staged, buffer, device, block, *place, may_join);

            if (code != MPI_SUCCESS)
                return code;
            set_use(&staged->parts[staged->part_count - 1], use, index);
        }
        *place += block.count > 0 ? block.count : 0;
    }
    return MPI_SUCCESS;
}

/* The first part holds the memory of all. */
static int fetch_parts(struct gm_staged_buffer *staged, MPI_Count elements)
{
    struct gm_piece *first = &staged->parts->piece;
    int code = gm_piece_reserve(first, (size_t)(elements * first->layout->size));

    for (int i = 0; code == MPI_SUCCESS && i < staged->part_count; i++) {
        struct gm_part *part = &staged->parts[i];

        part->piece.packed = first->block.base + part->start;
        if (part->is_read)
            code = gm_piece_fetch(&part->piece);
    }
    return code;
}

static int describe_copy(struct gm_staged_buffer *staged, struct gm_buffer *buffer, struct gm_blocks *blocks)
{
    struct gm_part *first = staged->parts;
    const struct gm_layout *layout = first->piece.layout;
    const int code = layout->is_dense ? MPI_SUCCESS : make_type(first, 0);

    buffer->address = gm_offset(first->piece.block.base, layout->is_dense ? -layout->first : 0);
    if (first->has_type)
        buffer->type = first->type;
    if (blocks)
        blocks->offsets = staged->offsets;
    return code;
}

int gm_stage_blocks(struct gm_staged_buffer *staged, struct gm_buffer *buffer, struct gm_blocks *blocks,
                    const struct gm_buffer_use *use)
{
    MPI_Count elements = 0;
    int device, code;

    if (blocks && (!blocks->counts || !blocks->offsets))
        return MPI_SUCCESS;
    if (blocks && blocks->types)
        return stage_typed_blocks(staged, buffer, blocks, use);
    device = locate_blocks(buffer, blocks, use);
    if (device == GM_HOST)
        return MPI_SUCCESS;
    if (!allocate_parts(staged, use->blocks) ||
        (blocks && (staged->offsets = calloc((size_t)use->blocks, sizeof(MPI_Aint))) == NULL))
        return MPI_ERR_NO_MEM;
    code = cut_into_parts(staged, buffer, blocks, use, device, &elements);
    if (code == MPI_SUCCESS)
        code = fetch_parts(staged, elements);
    return code == MPI_SUCCESS ? describe_copy(staged, buffer, blocks) : code;
}

static struct gm_piece mirror_of(const struct gm_part *part)
{
    return (struct gm_piece){part->piece.layout, part->mirror, GM_HOST, .bytes = part->piece.bytes};
}

/* An operation works on the elements as the type lays them out, so they get that layout and alignment again. */
static int reserve_mirror(struct gm_part *part, MPI_Count count)
{
    struct gm_piece *piece = &part->piece;
    const MPI_Count last = (count - 1) * piece->layout->extent; /* an extent may be negative */
    const MPI_Count lowest = piece->layout->first + (last < 0 ? last : 0);
    const int code = gm_piece_reserve(piece, piece->bytes + ALIGNMENT + (size_t)(llabs(last) + piece->layout->span));
    char *earliest = gm_offset(piece->packed, (MPI_Count)piece->bytes - lowest);

    part->mirror = gm_offset(earliest, (MPI_Count)(((uintptr_t)piece->address - (uintptr_t)earliest) % ALIGNMENT));
    return code;
}

int gm_stage_operand(struct gm_staged_buffer *staged, struct gm_buffer *buffer, MPI_Count count, bool reads,
                     MPI_Count written)
{
    const int device = count > 0 ? gm_layout_locate(buffer->address, count, buffer->type) : GM_HOST;
    struct gm_piece *piece;
    struct gm_part *part;
    int code;

    if (device == GM_HOST)
        return MPI_SUCCESS;
    if (!allocate_parts(staged, 1))
        return MPI_ERR_NO_MEM;
    part = &staged->parts[staged->part_count++];
    piece = &part->piece;
    code = gm_piece_open(piece, buffer->address, count, buffer->type, device);
    if (code != MPI_SUCCESS)
        return code;
    part->written = (size_t)(written * piece->layout->size);
    code = piece->layout->is_dense ? gm_piece_reserve(piece, piece->bytes) : reserve_mirror(part, count);
    buffer->address = piece->layout->is_dense ? gm_offset(piece->packed, -piece->layout->first) : part->mirror;
    if (code == MPI_SUCCESS && reads)
        code = gm_piece_fetch(piece);
    if (code == MPI_SUCCESS && reads && part->mirror) {
        const struct gm_piece mirror = mirror_of(part);

        code = gm_piece_unpack(&mirror, piece->packed, GM_HOST, piece->bytes);
    }
    return code;
}

int gm_staged_buffer_write_back(const struct gm_staged_buffer *staged)
{
    int code = MPI_SUCCESS;

    for (int i = 0; code == MPI_SUCCESS && i < staged->part_count; i++) {
        const struct gm_part *part = &staged->parts[i];
        const struct gm_piece mirror = mirror_of(part);

        if (part->mirror)
            code = gm_piece_pack(&mirror, part->piece.packed, GM_HOST, part->written);
        if (code == MPI_SUCCESS)
            code = gm_piece_store(&part->piece, part->written);
    }
    return code;
}

void gm_staged_buffer_close(struct gm_staged_buffer *staged)
{
    for (int i = 0; i < staged->part_count; i++) {
        if (staged->parts[i].has_type)
            PMPI_Type_free(&staged->parts[i].type);
        gm_piece_close(&staged->parts[i].piece);
    }
    free(staged->types);
    free(staged->offsets);
    free(staged->parts);
}
