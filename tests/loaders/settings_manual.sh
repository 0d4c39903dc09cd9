#!/bin/bash
# The manual's list of settings is the code's.
set -euo pipefail
: "${top_srcdir:?}" "${top_builddir:?}"

if ! diff <(sed -n '/^| variable | default |/,/^$/{/./p}' "$top_srcdir/docs/settings.md") \
    <("$top_builddir/tests/loaders/settings_table"); then
    echo "Replace the table in docs/settings.md with the output of tests/loaders/settings_table." >&2
    exit 1
fi
