/* simulate RANKS FOLDER [STEPS]: write the profile of a grid with rows of 4 or 32, whose rank 3 is late for a while. */
#include <stdlib.h>

#include "profiler/report/findings.h"
#include "tests/profile/model.h"

enum { WORK = 2000000, JITTER = 20000, DELAY = 50000000 };

int main(int argc, char **argv)
{
    const int size = argc > 2 ? (int)strtol(argv[1], NULL, 10) : 0, width = size > 64 ? 32 : 4, height = size / width;
    const int steps = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 60;
    struct model_comm world = {0, 1, size, .slot = 0}, *rows, *columns;
    unsigned seed = 1;
    struct model model;
    gpucoll_status_t status;

    if (size < 1 || size % width)
        return 2;
    rows = gc_profile_alloc((size_t)height, sizeof *rows);
    columns = gc_profile_alloc((size_t)width, sizeof *columns);
    model_open(&model, size, 4, 1234567);
    model_declare(&model, &world, "world", "allreduce", 131);
    for (int i = 0; i < height; i++) {
        rows[i] = (struct model_comm){i * width, 1, width, .slot = 1};
        model_declare(&model, &rows[i], "row", "alltoall", 88);
    }
    for (int i = 0; i < width; i++) {
        columns[i] = (struct model_comm){i, width, height, .slot = 2};
        model_declare(&model, &columns[i], "</script><img src=x onerror=alert(1)>", "allgather", 97);
    }
    for (int step = 0; step < steps; step++) {
        for (int rank = 0; rank < size; rank++)
            model_work(&model, rank, WORK + rand_r(&seed) % JITTER + (rank == 3 && step > steps / 3 ? DELAY : 0));
        for (int i = 0; i < height; i++)
            model_collect(&model, &rows[i]);
        for (int i = 0; i < width; i++)
            model_collect(&model, &columns[i]);
        model_collect(&model, &world);
        model_tell(&model);
    }
    model_finish(&model);
    status = gc_report_write(&model.intake.profile, argv[2], stdout);
    model_free(&model);
    free(rows);
    free(columns);
    return status != GPUCOLL_OK;
}
