/* Whether one of our declarations and the vendor's are passed and laid out alike. */
#ifndef GC_SAME_ABI_HH
#define GC_SAME_ABI_HH

#include <cstddef>
#include <type_traits>

/* A struct matches only the one that it is paired with, whose fields SAME_FIELD then checks. */
template <class Ours, class Theirs> struct same_abi {
    static constexpr bool value = [] {
        if constexpr (std::is_enum_v<Theirs>)
            return std::is_integral_v<Ours> && sizeof(Ours) == sizeof(Theirs);
        else
            return std::is_same_v<Ours, Theirs>;
    }();
};

template <class Ours, class Theirs> struct same_abi<const Ours, const Theirs> : same_abi<Ours, Theirs> {
};

template <class Ours, class Theirs> struct same_abi<Ours *, Theirs *> : same_abi<Ours, Theirs> {
};

template <class Result, class... Ours, class TheirResult, class... Theirs>
struct same_abi<Result(Ours...), TheirResult(Theirs...)> {
    static constexpr bool value = [] {
        if constexpr (sizeof...(Ours) == sizeof...(Theirs))
            return (same_abi<Result, TheirResult>::value && ... && same_abi<Ours, Theirs>::value);
        else
            return false;
    }();
};

#define PAIR(ours, theirs)                                       \
    template <> struct same_abi<ours, theirs> : std::true_type { \
        static_assert(alignof(ours) == alignof(theirs), #ours);  \
    }

#define SAME_SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs), #ours)

#define SAME_FIELD(ours, field, theirs, their_field)                        \
    static_assert(offsetof(ours, field) == offsetof(theirs, their_field) && \
                      sizeof(ours{}.field) == sizeof(theirs{}.their_field), \
                  #ours "." #field)

#define SAME_CONSTANT(name, value) static_assert(static_cast<long>(name) == (value), #name);

static_assert(!same_abi<int (*)(int), int (*)(long)>::value && !same_abi<int (*)(int), int (*)(int, int)>::value &&
                  !same_abi<int (*)(void *), int (*)(const void *)>::value,
              "the comparison itself tells signatures apart");

#endif
