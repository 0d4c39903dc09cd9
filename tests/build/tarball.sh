#!/bin/bash
# The release tarball has the built kernels, and every file that a user or a test could need.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ -e $top_srcdir/.git ]] || skip "the source is not a git checkout"
git -C "$top_srcdir" ls-files -- . ':!.*' ':!*/.*' >tracked || skip "git cannot list the source"
images=$(make_variable kernel_images)
[[ -n $images ]] || skip "this build has no kernels, so it makes no tarball"

run make -C "$top_builddir" distdir distdir="$work/release"
output=$(while read -r file; do [[ -e release/$file ]] || echo "$file"; done <tracked)
[[ -z $output ]] || fail "these files are in no _SOURCES list and not in EXTRA_DIST"
for image in $images; do
    run cmp "$top_builddir/$image" "release/collectives/reduce/gpu/shipped/${image##*/}"
done
