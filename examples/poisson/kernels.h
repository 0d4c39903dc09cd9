/*
 * The solver's arithmetic: CUDA kernels when nvcc compiles it, and plain loops otherwise.
 *
 * Both give each point the same bits. A compiler may fuse a product with an addition, which then rounds once and not
 * twice, so every product goes through times(), which is never fused.
 */
#ifndef POISSON_KERNELS_H
#define POISSON_KERNELS_H

#include <stddef.h>

/* This rank's planes of an n x n x n grid. A vector has a layer round them: the boundary's zeros, or a halo. */
struct slab {
    int n, first, planes;
};

#ifdef __CUDACC__
enum { ON_GPU = 1, BLOCKS = 1024, THREADS = 64 };
#define KERNEL static __global__ void
#define INLINE static inline __device__
#define ALSO_ON_HOST __host__
#define LAUNCH(kernel, stream, ...) kernel<<<BLOCKS, THREADS, 0, stream>>>(__VA_ARGS__)
#define EACH_ROW(row, rows) for (int row = blockIdx.x; row < (rows); row += gridDim.x)
#define EACH_COLUMN(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)

static __device__ double times(double a, double b)
{
    return __dmul_rn(a, b);
}

static __device__ void accumulate(double *sum, double part)
{
    for (int distance = warpSize / 2; distance > 0; distance /= 2)
        part += __shfl_down_sync(~0u, part, distance);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(sum, part);
}
#else
enum { ON_GPU = 0 };
#define KERNEL static void
#define INLINE static inline
#define ALSO_ON_HOST
#define LAUNCH(kernel, stream, ...) kernel(__VA_ARGS__)
#define EACH_ROW(row, rows) for (int(row) = 0; (row) < (rows); (row)++)
#define EACH_COLUMN EACH_ROW

/* GCC ignores the standard's pragma. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif

static double times(double a, double b)
{
    return a * b;
}

static void accumulate(double *sum, double part)
{
    *sum += part;
}
#endif

INLINE ALSO_ON_HOST size_t plane_size(struct slab slab)
{
    return (size_t)(slab.n + 2) * (slab.n + 2);
}

INLINE size_t row_start(struct slab slab, int row)
{
    return (row / slab.n + 1) * plane_size(slab) + (size_t)(row % slab.n + 1) * (slab.n + 2) + 1;
}

INLINE double times3(double a, double b, double c)
{
    return times(times(a, b), c);
}

/* The known solution is a product of these. The stencil is exact for cubics, so the grid adds no error to it. */
INLINE double cubic(double t)
{
    return times(t, 1 - times(t, t));
}

/* The solution at a point, and the right-hand side there, which is -h^2 times its Laplacian. */
INLINE double solution(struct slab slab, int row, int column, double *right)
{
    const int line = row % slab.n, plane = slab.first + row / slab.n;
    const double h = 1.0 / (slab.n + 1), x = times(column + 1, h), y = times(line + 1, h), z = times(plane + 1, h);
    const double cx = cubic(x), cy = cubic(y), cz = cubic(z);

    *right = times(times3(6, h, h), times3(x, cy, cz) + times3(cx, y, cz) + times3(cx, cy, z));
    return times3(cx, cy, cz);
}

/* Once the residual is exactly 0, so is every step. */
INLINE double ratio(double above, double below)
{
    return below > 0 ? above / below : 0;
}

KERNEL clear(double *values, int rows, int columns)
{
    EACH_ROW (row, rows)
        EACH_COLUMN (column, columns)
            values[(size_t)row * columns + column] = 0;
}

/* r = p = the right-hand side, and rr += r.r */
KERNEL begin(struct slab slab, double *r, double *p, double *rr)
{
    double sum = 0;

    EACH_ROW (row, slab.n * slab.planes)
        EACH_COLUMN (column, slab.n) {
            const size_t i = row_start(slab, row) + column;

            solution(slab, row, column, &r[i]);
            p[i] = r[i];
            sum += times(r[i], r[i]);
        }
    accumulate(rr, sum);
}

/* q = A p, and pq += p.q */
KERNEL multiply(struct slab slab, const double *p, double *q, double *pq)
{
    const size_t line = slab.n + 2, plane = plane_size(slab);
    double sum = 0;

    EACH_ROW (row, slab.n * slab.planes) {
        const size_t start = row_start(slab, row);

        EACH_COLUMN (column, slab.n) {
            const size_t i = start + column;

            q[i] = times(6, p[i]) - p[i - 1] - p[i + 1] - p[i - line] - p[i + line] - p[i - plane] - p[i + plane];
            sum += times(p[i], q[i]);
        }
    }
    accumulate(pq, sum);
}

/* Step x and r along p by rr[0] / pq, and rr[1] += r.r */
KERNEL step(struct slab slab, double *x, double *r, const double *p, const double *q, double *rr, const double *pq)
{
    const double alpha = ratio(rr[0], *pq);
    double sum = 0;

    EACH_ROW (row, slab.n * slab.planes) {
        const size_t start = row_start(slab, row);

        EACH_COLUMN (column, slab.n) {
            const size_t i = start + column;

            x[i] += times(alpha, p[i]);
            r[i] -= times(alpha, q[i]);
            sum += times(r[i], r[i]);
        }
    }
    accumulate(&rr[1], sum);
}

/* p = r + rr[1] / rr[0] p */
KERNEL turn(struct slab slab, const double *r, double *p, const double *rr)
{
    const double beta = ratio(rr[1], rr[0]);

    EACH_ROW (row, slab.n * slab.planes) {
        const size_t start = row_start(slab, row);

        EACH_COLUMN (column, slab.n)
            p[start + column] = r[start + column] + times(beta, p[start + column]);
    }
}

/* known = the solution, error = x - known, squares[0] += error.error, and squares[1] += known.known */
KERNEL compare(struct slab slab, const double *x, double *error, double *known, double *squares)
{
    double errors = 0, values = 0, right;

    EACH_ROW (row, slab.n * slab.planes)
        EACH_COLUMN (column, slab.n) {
            const size_t i = row_start(slab, row) + column;

            known[i] = solution(slab, row, column, &right);
            error[i] = x[i] - known[i];
            errors += times(error[i], error[i]);
            values += times(known[i], known[i]);
        }
    accumulate(&squares[0], errors);
    accumulate(&squares[1], values);
}

#endif
