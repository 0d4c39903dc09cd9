#include "bench/implementations/cub.h"

#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

template <typename T> struct product {
    const T *x, *y;

    __host__ __device__ T operator()(size_t i) const
    {
        return x[i] * y[i];
    }
};

/* CUB is fastest with 32-bit offsets, and takes them from the type of the count. */
template <typename T, typename Terms> static cudaError_t sum(Terms terms, const bench_cub_call &call)
{
    size_t bytes = call.scratch_bytes;
    T *result = static_cast<T *>(call.result);

    if (call.count <= INT_MAX)
        return cub::DeviceReduce::Sum(call.scratch, bytes, terms, result, static_cast<int>(call.count), call.stream);
    return cub::DeviceReduce::Sum(call.scratch, bytes, terms, result, call.count, call.stream);
}

template <typename T> static cudaError_t sum_or_dot(const bench_cub_call &call)
{
    const product<T> terms = {static_cast<const T *>(call.x), static_cast<const T *>(call.y)};

    return call.y ? sum<T>(thrust::make_transform_iterator(thrust::counting_iterator<size_t>(0), terms), call)
                  : sum<T>(terms.x, call);
}

extern "C" const char *bench_cub_sum(const bench_cub_call *call)
{
    const cudaError_t error = call->size == sizeof(double) ? sum_or_dot<double>(*call) : sum_or_dot<float>(*call);

    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
