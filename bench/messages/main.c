#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/messages/messages.h"

int rank, ranks;
size_t most_bytes = SIZE_MAX;

/* They run in this order, so that those on the host come before CUDA is loaded. */
static struct table {
    const char *name;
    void (*print)(void);
    bool is_chosen;
} tables[] = {
    {"host-messages", time_host_messages, false},
    {"host-collectives", time_host_collectives, false},
    {"messages", time_messages, false},
    {"faces", time_faces, false},
    {"pending", time_pending, false},
    {"collectives", time_collectives, false},
};

void fail(const char *format, ...)
{
    char message[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "messages: rank %d: %s\n", rank, message);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static bool parse(const char *argument)
{
    char *end;

    for (int i = 0; i < LENGTH(tables); i++) {
        if (strcmp(argument, tables[i].name) == 0) {
            tables[i].is_chosen = true;
            return true;
        }
    }
    most_bytes = strtoull(argument, &end, 10);
    return !*end && most_bytes >= 16;
}

static int print_usage(void)
{
    fputs("Usage: gpurun -np EVEN_NUMBER --accelerate-mpi messages [MOST_BYTES] TABLE...\nChoose from:", stderr);
    for (int i = 0; i < LENGTH(tables); i++)
        fprintf(stderr, " %s%s", tables[i].name, i + 1 < LENGTH(tables) ? "" : "\n");
    return 2;
}

int main(int argc, char **argv)
{
    bool has_work = false;

    for (int i = 1; i < argc; i++)
        if (!parse(argv[i]))
            return print_usage();
    for (int i = 0; i < LENGTH(tables); i++)
        has_work |= tables[i].is_chosen;
    if (!has_work)
        return print_usage();

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks % 2)
        fail("the ranks work in pairs. Start an even number.");
    find_functions();
    for (int i = 0; i < LENGTH(tables); i++)
        if (tables[i].is_chosen)
            tables[i].print();
    return MPI_Finalize();
}
