#include "tests/cuda_aware/operand.h"

#include <stdlib.h>
#include <string.h>

/* An odd multiple of 8 misaligns the data for wide loads. With no guard, the data touches the allocation's end. */
static size_t draw_guard(void)
{
    static const size_t guards[] = {0, 72, 256, 256};

    return guards[own(LENGTH(guards))];
}

struct operand create_operand(const char *name, MPI_Datatype type, int count)
{
    struct operand operand = {.name = name, .type = type, .count = count};
    MPI_Aint lower, span, end;

    MPI_Type_get_true_extent(type, &lower, &span);
    end = lower + span + (count ? count - 1 : 0) * extent_of(type);
    operand.origin = draw_guard() + (lower < 0 ? -lower : 0);
    /* A reduction may touch a pair's padding. */
    end = (end < 1 ? 1 : end) + draw_guard() + 7;
    operand.memory = create_memory(operand.origin + end / 8 * 8, draw_memory_kind());
    operand.copy = allocate(operand.memory.bytes);
    operand.at = operand.memory.at + operand.origin;
    note(" -> %s: %d at %s+%zu;", name, count, memory_names[operand.memory.kind], operand.origin);
    refill(&operand);
    return operand;
}

void draw_bottom(struct operand *operand)
{
    MPI_Aint address, lower, extent;
    MPI_Datatype placed;

    if (own(8))
        return;
    note(" MPI_BOTTOM;");
    MPI_Get_address(operand->at, &address);
    MPI_Type_get_extent(operand->type, &lower, &extent);
    MPI_Type_create_struct(1, (int[]){1}, &address, &operand->type, &placed);
    release_type(&operand->type);
    MPI_Type_create_resized(placed, address + lower, extent, &operand->type);
    MPI_Type_commit(&operand->type);
    MPI_Type_free(&placed);
    operand->at = MPI_BOTTOM;
}

static struct operand draw_operand(const char *name, const struct signature *signature, bool roomy)
{
    const int units = signature->grain * signature->grains, room = units + (roomy ? 1 + own(units / 4 + 9) : 0);
    const int each = own(3) == 0 ? 1 : own(3) == 0 && room ? room : draw_divisor(own, signature->grain) + roomy;

    return create_operand(name, draw_type(signature->base, each), (room + each - 1) / each);
}

struct operand draw_relative(const char *name, const struct signature *signature)
{
    return draw_operand(name, signature, false);
}

struct operand draw_exact(const char *name, const struct signature *signature)
{
    struct operand operand = draw_relative(name, signature);

    draw_bottom(&operand);
    return operand;
}

struct operand draw_roomy(const char *name, const struct signature *signature)
{
    struct operand operand = draw_operand(name, signature, own(2));

    draw_bottom(&operand);
    return operand;
}

void refill(struct operand *operand)
{
    uint64_t noise = mix(own(1 << 30), rank);
    size_t i = 0;

    for (; i + sizeof(noise) <= operand->memory.bytes; i += sizeof(noise)) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        memcpy(operand->copy + i, &(uint64_t){noise ^ noise >> 32}, sizeof(noise));
    }
    memset(operand->copy + i, 0x5a, operand->memory.bytes - i);
    write_memory(&operand->memory, operand->copy);
}

void take_back(struct operand *operand)
{
    char *junk = memset(allocate(operand->memory.bytes), 0xee, operand->memory.bytes);

    read_memory(&operand->memory, operand->copy);
    write_memory(&operand->memory, junk);
    free(junk);
}

void record_operand(const struct operand *operand)
{
    record_bytes(operand->name, operand->copy, operand->memory.bytes);
}

void free_operand(struct operand *operand)
{
    release_type(&operand->type);
    free_memory(&operand->memory);
    free(operand->copy);
}

void finish(struct operand *operand)
{
    read_memory(&operand->memory, operand->copy);
    record_operand(operand);
    free_operand(operand);
}

static void record_counts(const MPI_Status *status, MPI_Datatype type)
{
    int count;

    CALL(Get_count, status, type, &count);
    record("MPI_Get_count", count);
    CALL(Get_elements, status, type, &count);
    record("MPI_Get_elements", count);
}

void record_status(const MPI_Status *status, MPI_Datatype base, MPI_Datatype type)
{
    int cancelled;

    CALL(Test_cancelled, status, &cancelled);
    record("MPI_Test_cancelled", cancelled);
    if (cancelled)
        return;
    record("the source", status->MPI_SOURCE);
    record("the tag", status->MPI_TAG);
    record_counts(status, base);
    if (type != MPI_DATATYPE_NULL)
        record_counts(status, type);
}
