#include "tests/cuda_aware/numbers.h"

#include <stdlib.h>

int length_of(const struct memory *memory)
{
    return (int)(memory->bytes / sizeof(int));
}

void write_numbers(const struct memory *memory, int first)
{
    int *numbers = allocate(memory->bytes);

    for (int i = 0, length = length_of(memory); i < length; i++)
        numbers[i] = first + i;
    write_memory(memory, numbers);
    free(numbers);
}

struct memory create_numbers(int count, int first, enum memory_kind kind)
{
    const struct memory memory = create_memory(count * sizeof(int), kind);

    write_numbers(&memory, first);
    return memory;
}

bool holds(const struct memory *memory, int count, int first, int step)
{
    const int length = length_of(memory);
    int *numbers = allocate(memory->bytes), i = 0;

    read_memory(memory, numbers);
    while (i < length && numbers[i] == (i < count ? first + step * i : BLANK + i))
        i++;
    free(numbers);
    return i == length;
}

int count_in(const MPI_Status *status)
{
    int count;

    MPI_Get_count(status, MPI_INT, &count);
    return count;
}

void send_numbers(int count, int first, enum memory_kind kind, int to, int tag)
{
    const struct memory memory = create_numbers(count, first, kind);

    CHECK(MPI_Send(memory.at, count, MPI_INT, to, tag, WORLD) == MPI_SUCCESS);
    free_memory(&memory);
}

void receive_numbers(int count, int first, enum memory_kind kind, int from, int tag)
{
    const struct memory memory = create_numbers(count + SMALL, BLANK, kind);
    MPI_Status status;

    CHECK(MPI_Recv(memory.at, count, MPI_INT, from, tag, WORLD, &status) == MPI_SUCCESS);
    CHECK(count_in(&status) == count);
    CHECK_NUMBERS(&memory, count, first);
    free_memory(&memory);
}
