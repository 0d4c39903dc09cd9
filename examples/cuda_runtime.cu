/*
 * gpucoll in a program that uses the CUDA runtime: its own buffers, kernels and stream, and an all-reduce that runs
 * beside a kernel.
 *
 *     nvcc -forward-unknown-to-host-compiler cuda_runtime.cu -o cuda_runtime $(pkg-config --cflags --libs gpucoll)
 *     gpurun -np 2 ./cuda_runtime
 */
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_runtime.h>
#include <gpucoll.h>

constexpr int count = 1 << 20;
constexpr int threads = 256;
constexpr int blocks = count / threads;

static void require(bool ok, const char *message)
{
    if (!ok) {
        std::fprintf(stderr, "%s\n", message);
        std::exit(EXIT_FAILURE);
    }
}

static void check(gpucoll_status_t status)
{
    require(status == GPUCOLL_OK, gpucoll_last_error());
}

static void check(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

__global__ void fill(float *to, float value)
{
    to[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void add(float *to, const float *from)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] += from[i];
}

int main()
{
    gpucoll_comm_t world;
    check(gpucoll_init(&world)); /* makes this rank's GPU current */
    require(gpucoll_device(world) >= 0, "This example needs a GPU. portable.c runs without one.");
    int rank = gpucoll_rank(world);
    int size = gpucoll_size(world);

    cudaStream_t stream;
    float *shared, *local;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&shared, count * sizeof(float)));
    check(cudaMalloc(&local, count * sizeof(float)));

    /* The all-reduce follows the first kernel and runs beside the second. The third follows both. */
    gpucoll_request_t request;
    fill<<<blocks, threads, 0, stream>>>(shared, rank);
    check(gpucoll_allreduce(shared, shared, count, GPUCOLL_FLOAT32, GPUCOLL_SUM, world, stream, &request));
    fill<<<blocks, threads, 0, stream>>>(local, 1);
    check(gpucoll_stream_wait(&request, stream));
    add<<<blocks, threads, 0, stream>>>(local, shared);
    check(cudaGetLastError());

    check(gpucoll_sync(world, stream));
    std::vector<float> result(count);
    check(cudaMemcpy(result.data(), local, count * sizeof(float), cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (float value : result)
        wrong += value != 1 + size * (size - 1) / 2;
    std::printf("rank %d of %d on GPU %d: %d wrong\n", rank, size, gpucoll_device(world), wrong);

    check(cudaFree(local));
    check(cudaFree(shared));
    check(cudaStreamDestroy(stream));
    check(gpucoll_finalize());
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
