#!/bin/bash
# The scripts install only what is missing, use sudo only when they must, and name the packages where they cannot.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

# The scripts see no commands but those in bin/, so they never reach the real apt-get or sudo.
mkdir bin
for name in bash dirname env nproc realpath sed; do
    ln -s "$(command -v "$name")" bin
done

# fake NAME CODE
fake() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

for name in cc make mpicc mpirun clang autoreconf automake libtoolize pkg-config help2man; do
    fake "$name" 'while read -r line; do :; done'
done
fake id 'echo 1000'
fake ldconfig 'echo "libdw.so.1 (libc6) => /lib/libdw.so.1"'
cat >prepare <<END
. "$top_srcdir/scripts/setup.sh"
need_for_build "\$@"
install_missing
END
prepare=(-i PATH="$work/bin" bash prepare)
exec </dev/null

run "${prepare[@]}"
says_only ''

rm bin/make bin/mpicc
refuse "${prepare[@]}"
says 'Fedora, RHEL:    openmpi-devel make' 'Debian, Ubuntu:  libopenmpi-dev openmpi-bin make'

refuse "${prepare[@]}" MPICC=/opt/mpi/bin/mpicc
never_says openmpi

fake apt-get "echo \"apt-get \$*\" >>'$work/calls'"
refuse "${prepare[@]}"
says 'there is no sudo' 'apt-get install libopenmpi-dev openmpi-bin make'
[[ ! -e calls ]] || fail "apt-get ran without the right to"

fake sudo "echo sudo >>'$work/calls'; exec \"\$@\""
run "${prepare[@]}"
says_only '==> Installing with sudo: libopenmpi-dev openmpi-bin make'
output=$(<calls)
says sudo ' update' ' install -y --no-install-recommends libopenmpi-dev openmpi-bin make'

rm calls
fake id 'echo 0'
run "${prepare[@]}"
says_only '==> Installing libopenmpi-dev openmpi-bin make'
output=$(<calls)
says ' install '
never_says sudo

fake ldconfig ''
run "${prepare[@]}"
says_only '==> Installing libopenmpi-dev openmpi-bin make libdw1'

fake apt-get 'echo "E: no room" >&2; exit 100'
refuse "${prepare[@]}"
says 'E: no room' 'could not install'

# Python's packages go into a virtual environment, once, and only if they are missing and a test needs them.
fake pip "echo \"pip \$*\" >>'$work/calls'"
ln -s "$(command -v mkdir)" "$(command -v cp)" bin
# shellcheck disable=SC2016 # the fake's own arguments
fake python3 'case $2 in *numpy*) exit 1 ;; venv) mkdir -p "$4/bin" && cp bin/pip bin/python3 "$4/bin" ;; esac'
cat >provide <<END
. "$top_srcdir/scripts/setup.sh"
provide_python_packages
command -v python3
END
provide=(-i PATH="$work/bin" BUILD_DIR="$work/built")
rm calls
run "${provide[@]}" TESTS=tests/unit/reduce bash provide
says_only "$work/bin/python3"
for _ in 1 2; do
    run "${provide[@]}" bash provide
    says /built/venv/bin/python3
done
output=$(<calls)
says_times 1 'pip install matplotlib'
says mpi4py setuptools

rm -r built
fake pip 'echo "no index" >&2; exit 1'
run "${provide[@]}" bash provide
says 'no index' 'will be skipped' "$work/bin/python3"
[[ ! -e built/venv/requirements ]] || fail "a failed installation counts as done"

fake python3 ''
run "${provide[@]}" bash provide
says_only "$work/bin/python3"

for script in demo test; do
    run -i PATH="$work/bin" "$top_srcdir/scripts/$script" --help
    says "Usage: scripts/$script"
done
