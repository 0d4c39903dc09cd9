/* Ranks on the threads of one process make communicators from ids, which work, report faults and leave nothing. */
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <gpucoll.h>

enum { RANKS = 3, ROUNDS = 30, NAP_US = 1000, NAPS_MAX = 10000 };

static gpucoll_id_t id;
static int last_count; /* the last rank's, where the others' is 1 */

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s is false: %s\n", #condition, gpucoll_last_error()), abort()))

static void *play(void *context)
{
    const int rank = *(int *)context;
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    int values[2] = {rank + 1};
    gpucoll_comm_t comm;
    gpucoll_status_t status;

    config.device = GPUCOLL_DEVICE_NONE;
    config.on_fault = GPUCOLL_ON_FAULT_RETURN;
    REQUIRE(gpucoll_comm_from_id(&id, rank, RANKS, &config, &comm) == GPUCOLL_OK);
    status = gpucoll_allreduce(values, values, rank == RANKS - 1 ? last_count : 1, GPUCOLL_INT32, GPUCOLL_SUM, comm,
                               GPUCOLL_HOST, NULL);
    /* Only the watchdog knows the call's number. */
    if (last_count != 1)
        REQUIRE(status == GPUCOLL_ERR_MISMATCH && strstr(gpucoll_last_error(), "ranks disagree in call 1 "));
    else
        REQUIRE(status == GPUCOLL_OK && values[0] == RANKS * (RANKS + 1) / 2);
    REQUIRE(gpucoll_comm_destroy(comm) == GPUCOLL_OK || status);
    return NULL;
}

static void run_job(int count)
{
    pthread_t threads[RANKS];
    int ranks[RANKS];

    last_count = count;
    REQUIRE(gpucoll_get_id(&id) == GPUCOLL_OK);
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] = rank;
        REQUIRE(pthread_create(&threads[rank], NULL, play, &ranks[rank]) == 0);
    }
    for (int rank = 0; rank < RANKS; rank++)
        pthread_join(threads[rank], NULL);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(void)
{
    int descriptors;

    setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
    run_job(1);
    descriptors = count_descriptors();
    run_job(2);
    for (int round = 0; round < ROUNDS; round++)
        run_job(1);
    for (int naps = 0; count_descriptors() > descriptors; naps++) {
        REQUIRE(naps < NAPS_MAX);
        usleep(NAP_US);
    }
    return 0;
}
