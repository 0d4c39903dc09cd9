/* Calls through every chain of three kinds of wrapper, at changing depths, and counts the sites that are wrong. */
#include <alloca.h>
#include <gpucoll_handles.h>
#include <stdio.h>

#define WRAPPER __attribute__((noinline, section("wrappers")))

typedef void function(const int *kinds, int bytes);

extern const char __start_wrappers[], __stop_wrappers[];
static function fixed, growing, aligned, entry;
static function *const functions[] = {fixed, growing, aligned, entry};
static gpucoll_site_t expected;
static int calls, wrong;

static int is_wrapper(gpucoll_site_t site)
{
    return (const char *)site >= __start_wrappers && (const char *)site < __stop_wrappers;
}

__attribute__((noinline)) static void entry(const int *kinds, int bytes)
{
    (void)kinds, (void)bytes;
    wrong += gpucoll_site_find(__builtin_return_address(0), __builtin_frame_address(0), is_wrapper) != expected;
    calls++;
}

#define PASS_ON(memory)                         \
    if (!expected)                              \
        expected = __builtin_return_address(0); \
    functions[*kinds](kinds + 1, bytes);        \
    __asm__ volatile("" : : "r"(memory) : "memory")

WRAPPER static void fixed(const int *kinds, int bytes)
{
    char memory[200];

    PASS_ON(memory);
}

WRAPPER static void growing(const int *kinds, int bytes)
{
    char *memory = alloca(bytes);

    PASS_ON(memory);
}

WRAPPER static void aligned(const int *kinds, int bytes)
{
    _Alignas(128) char memory[128];
    char *more = alloca(bytes);

    PASS_ON(memory);
    __asm__ volatile("" : : "r"(more));
}

int main(void)
{
    for (int bytes = 16; bytes <= 160; bytes += 16) {
        for (int chain = 0; chain < 3 * 4 * 4; chain++) {
            const int kinds[] = {chain / 4 % 4, chain % 4, 3};

            expected = NULL;
            functions[chain / 16](kinds, bytes);
        }
    }
    printf("%d of %d are wrong\n", wrong, calls);
    return 0;
}
