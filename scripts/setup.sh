# shellcheck shell=bash
# What the scripts here share: finding what is missing, installing it, and building.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$(realpath -m "${BUILD_DIR:-$root/build}")
jobs=${JOBS:-$(env -u OMP_NUM_THREADS nproc)}
missing_debs=()
missing_rpms=()

say() {
    echo "==> $*"
}

die() {
    printf '%s\n' "${0##*/}: $1" "${@:2}" >&2
    exit 1
}

# help_if_asked ARGUMENT...: the comment at the top of the script is its help.
help_if_asked() {
    [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
    sed -n '1d; /^#/!q; /^# shellcheck/d; s/^# \?//p' "$0"
    exit 0
}

# has COMMAND...: is any of them there?
has() {
    local name
    for name; do
        command -v "$name" >/dev/null && return
    done
    return 1
}

# links COMPILER [FLAG...]: can it make a program?
links() {
    echo 'int main(void) { return 0; }' | "$@" -x c - -o /dev/null
}

# need DEBS RPMS CHECK...: note the packages unless CHECK succeeds.
# It asks the machine and not the package database, so that modules and conda environments count.
need() {
    "${@:3}" >/dev/null 2>&1 && return
    local names
    read -ra names <<<"$1"
    missing_debs+=("${names[@]}")
    read -ra names <<<"$2"
    missing_rpms+=("${names[@]}")
}

# What every build needs, for the compiler in CC.
need_for_library() {
    [[ -n ${CC:-} ]] || need 'gcc libc6-dev' gcc links cc
    if [[ ! -f $root/configure ]]; then
        need autoconf autoconf has autoreconf
        need automake automake has automake
        need libtool libtool has libtoolize
    fi
    need make make has make
    need pkg-config pkgconf-pkg-config has pkg-config
    need libhwloc-dev hwloc-devel pkg-config --exists hwloc
    need libuv1-dev libuv-devel pkg-config --exists libuv
    need libjansson-dev jansson-devel pkg-config --exists jansson
}

# need_for_build [CONFIGURE_ARGUMENT...]
need_for_build() {
    local argument mpicc=${MPICC:-} mpi_libs=${MPI_LIBS+named} cc=${CC:-} clang=${CLANG:-}
    for argument; do
        case $argument in
        CC=*) cc=${argument#*=} ;;
        CLANG=*) clang=${argument#*=} ;;
        MPICC=*) mpicc=${argument#*=} ;;
        MPI_LIBS=*) mpi_libs=named ;;
        esac
    done
    # What the user names is for configure to judge.
    [[ -n $mpicc$mpi_libs ]] || need 'libopenmpi-dev openmpi-bin' openmpi-devel has_mpi
    [[ -n $clang || -d $root/collectives/reduce/gpu/shipped ]] || need clang clang has clang clang-{11..22}
    CC=$cc need_for_library
    ! has apt-get || need help2man help2man has help2man
    ! has apt-get || need_libdw
}

# Reports name lines of source with it, and addresses without it.
need_libdw() {
    need libdw1 elfutils-libs has_library libdw.so.1
}

has_library() {
    [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p) == *"$1 "* ]]
}

# Debian's mpicc comes with the launcher, which can be there without the headers.
has_mpi() {
    local word
    has mpirun mpiexec srun || return 1
    for word in $(mpicc -show); do
        word=${word//\"/}
        [[ $word == -I* && -f ${word#-I}/mpi.h ]] && return
    done
    echo '#include <mpi.h>' | mpicc -E -x c -
}

need_for_tests() {
    need libcmocka-dev libcmocka-devel pkg-config --exists cmocka
    need libgmp-dev gmp-devel links "${CC:-cc}" -include gmp.h
    need_libdw
    need g++ gcc-c++ has c++
    need gfortran gcc-gfortran has "${FC:-gfortran}"
    need cmake cmake has cmake
    need abigail-tools libabigail has abidiff
    need doxygen doxygen has doxygen
    need spin spin has spin
    need python3 python3 has python3
    # The tests of --accelerate-mpi use the system's mpi4py, which belongs to the system's MPI.
    [[ $(command -v mpicc) != /usr/bin/* ]] || need python3-mpi4py python3-mpi4py-openmpi /usr/bin/python3 -c 'import mpi4py'
    [[ ! -e $root/.git ]] || need git git has git
    need procps procps-ng has ps
    need iproute2 iproute has ip /usr/sbin/ip
}

refuse_missing() {
    ((${#missing_debs[@]})) || return 0
    die "some packages are missing. Install them, or load their modules, and run this again." \
        "  Fedora, RHEL:    ${missing_rpms[*]}" \
        "  Debian, Ubuntu:  ${missing_debs[*]}"
}

install_missing() {
    ((${#missing_debs[@]})) || return 0
    has apt-get || refuse_missing
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
    if (($(id -u) == 0)); then
        say "Installing ${missing_debs[*]}"
    elif has sudo; then
        say "Installing with sudo: ${missing_debs[*]}"
        apt=(sudo "${apt[@]}")
    else
        die "some packages are missing, and there is no sudo. As root, run:" "  apt-get install ${missing_debs[*]}"
    fi
    # One source that is down fails the update, though the others may have all that we need.
    "${apt[@]}" update || say "Going on with the package lists that are here"
    quietly "${apt[@]}" install -y --no-install-recommends "${missing_debs[@]}" ||
        die "could not install the packages. As root, run:" "  apt-get install ${missing_debs[*]}"
    missing_debs=()
    missing_rpms=()
}

# install_venv FOLDER REQUIREMENT...
install_venv() {
    [[ ! -f $1/requirements || $(<"$1/requirements") != "${*:2}" ]] || return 0
    need 'python3-venv ca-certificates' python3 python3 -c 'import ensurepip'
    install_missing
    say "Installing ${*:2} in $1"
    python3 -m venv --clear "$1" && quietly "$1/bin/pip" install "${@:2}" && echo "${*:2}" >"$1/requirements"
}

# install_from_conda FOLDER MPI_PACKAGE
install_from_conda() {
    [[ ! -x $1/bin/mpicc ]] || return 0
    local conda
    conda=$(type -P micromamba mamba conda | sed 1q) || true
    [[ -n $conda ]] || die "$2 comes from conda-forge. Install micromamba, mamba or conda."
    say "Installing $2 in $1"
    quietly "$conda" create --yes --prefix "$1" --override-channels --channel conda-forge "$2"
}

# If the tests of the Python package or of the plots will run, put a python3 that has what they import on PATH.
provide_python_packages() {
    local venv=$build_dir/venv
    [[ -z ${TESTS:-} || $TESTS == *python.sh* || $TESTS == *refusals.sh* || $TESTS == *plot.sh* ]] || return 0
    ! python3 -c 'import matplotlib, mpi4py, numpy, setuptools.command.bdist_wheel' 2>/dev/null || return 0
    # These are the newest that were tested. An older Python gets older ones.
    if install_venv "$venv" 'matplotlib<=3.10.8' 'mpi4py<=4.1.2' 'setuptools>=70.1,<=80.9.0'; then
        export PATH=$venv/bin:$PATH
    else
        say "Going on without these packages, so the tests that need them will be skipped"
    fi
}

# quietly COMMAND...: its output shows only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

generate_configure() {
    [[ ! -f $root/configure ]] || return 0
    say "Generating configure"
    quietly autoreconf -i "$root" || {
        rm -f "$root/configure"
        die "autoreconf failed."
    }
}

# configure_build [CONFIGURE_ARGUMENT...]: it runs each time, so that it sees what was installed since.
configure_build() {
    generate_configure
    say "Configuring in $build_dir"
    mkdir -p "$build_dir"
    local before='' source
    [[ ! -x $build_dir/config.status ]] || before="($("$build_dir/config.status" --config))"
    # configure refuses a source path with a space in it, which a relative one seldom has.
    source=$(realpath --relative-to="$build_dir" "$root")
    (cd "$build_dir" && "$source/configure" "$@") | sed -n '/^gpucoll [0-9]/,$p' || die "configure failed."
    # make does not notice new flags.
    [[ -z $before || $before == "($("$build_dir/config.status" --config))" ]] || quietly run_make clean
}

run_make() {
    make -C "$build_dir" --no-print-directory -s -j"$jobs" "$@"
}

make_variable() {
    run_make --eval "print: ; @echo \$($1)" print
}

# build [CONFIGURE_ARGUMENT...]
build() {
    configure_build "$@"
    say "Building"
    run_make
}

# Print the log of each test that fails, and the reason for each skip.
run_tests() {
    say "Testing"
    run_make check VERBOSE=1 ${TESTS:+"TESTS=$TESTS"}
    awk '/^SKIP [^ ]+ \(exit status: 77\)$/ { print "Skipped " $2 ": " last } NF { last = $0; sub(/^SKIP: /, "", last) }' \
        "$build_dir/test-suite.log"
}
