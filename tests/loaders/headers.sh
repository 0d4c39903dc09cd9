# shellcheck shell=bash
# What the two checks against the vendors' headers share.
set -euo pipefail
: "${top_srcdir:?}"
read -ra cxx <<<"${CXX:-c++}"

skip() {
    echo "SKIP: $1"
    exit 77
}

# folder_of HEADER PREFIX...: print the first include folder that has it.
folder_of() {
    for prefix in "${@:2}"; do
        if [[ -n $prefix && -f $prefix/include/$1 ]]; then
            echo "$prefix/include"
            return
        fi
    done
    return 1
}

# compile SOURCE [FLAGS...]
compile() {
    "${cxx[@]}" -std=c++17 -fsyntax-only "-I$top_srcdir" "-I$top_srcdir/include" "${@:2}" "$top_srcdir/tests/loaders/$1"
}

echo 'template <auto> struct s;' | "${cxx[@]}" -std=c++17 -fsyntax-only -x c++ - || skip "there is no C++17 compiler"
