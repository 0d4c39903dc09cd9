#include "tests/debug/probe.h"

static volatile int calls;

namespace grid
{
struct Mesh {
    __attribute__((noinline)) void operator()(int, void (*)(int)) const
    {
        probe_site(); // method
        calls = 1;
    }
};

template <typename T> __attribute__((noinline)) unsigned long solve(T)
{
    probe_site(); // template
    return calls;
}
} // namespace grid

int main()
{
    grid::Mesh()(1, nullptr);
    grid::solve(1U);
}
