#!/bin/bash
# bench/messages prints its tables, having found that the interposer and the hand-written baseline give the same data.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
messages=$top_builddir/bench/messages/messages
figures='( +[0-9.]+){3} +-?[0-9]+$'

accelerated 2 "$messages" 16 host-messages host-collectives
says "^ +(static|heap|mmap)$figures" 6
says "^ +16$figures" 7

fails "$messages" 12x
says Usage

needs_kernels
on_mock 1
accelerated 2 "$messages" 16 messages faces collectives
says "^ +16$figures"
