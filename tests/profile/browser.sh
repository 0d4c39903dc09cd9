#!/bin/bash
# A browser renders the report of a simulated job without errors, and shows the job's names as text.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

browser=$(command -v chromium || command -v chromium-browser) || skip "it needs chromium"
# Ubuntu has a script of that name, which only says how to install the browser.
timeout 60 "$browser" --version >/dev/null 2>&1 || skip "$browser does not run"

# render FILE: leave the page's elements in the file dom, and the browser's log in err.
render() {
    local scratch code=0
    # Chromium leaves temporary files behind, and its sandbox does not start as root or in most containers.
    scratch=$(mktemp -d -p "$work")
    HOME=$scratch TMPDIR=$scratch timeout -k 10 60 "$browser" --headless --no-sandbox --disable-gpu \
        --disable-dev-shm-usage --disable-background-networking --no-proxy-server \
        --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$scratch/data" --enable-logging=stderr \
        --dump-dom "file://$PWD/$1" >dump 2>err || code=$?
    ((code != 124)) || fail "the page never finished loading, as when a name becomes markup and calls alert()"
    ((code == 0)) || fail "$browser exited with $code"
    # Drop the scripts, which hold the same words as the page, and the titles, where "<" need not be escaped.
    sed '/^<script/,/^<\/script>/d' dump | tr -d '\n' | sed 's/ title="[^"]*"//g' >dom
}

shows() {
    grep -qE -- "$1" dom || fail "the page lacks: $1"
}

# renders RANKS
renders() {
    "$top_builddir/tests/profile/simulate" "$1" profile >out 2>err || fail "simulate $1 failed"
    render profile/report.html
    counts err 0 ':CONSOLE'
    shows '<p id="verdict">Rank 3 '
    shows '<tbody id="late-ranks"><tr class="marked"><td>Rank 3</td>'
    shows '<canvas [^>]*width=.*<canvas [^>]*width='
    shows '<tbody id="call-rows"><tr>'
    shows '<td><div>world</div>'
    shows '<td><div>row</div>'
    shows '<td><div>solver\.c:88</div>'
    shows '<td><div>&lt;/script&gt;&lt;img src=x onerror=alert\(1\)&gt;</div>'
    counts dom 0 '<img'
}

test_a_small_job_is_rendered() {
    renders 8
}

test_a_large_job_is_rendered() {
    renders 1024
}

# Otherwise a change in the log's format would hide every error from the tests above.
test_console_errors_are_noticed() {
    echo '<script>missing()</script>' >broken.html
    render broken.html
    said ':CONSOLE.*missing is not defined'
}

run_tests 1
