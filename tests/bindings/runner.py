"""Running a file's tests, so that one job reports every failure."""

import sys
import traceback
from unittest import SkipTest


def needs(condition, what):
    if not condition:
        raise SkipTest(what)


def say(line):
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def run_tests(names, label, comm, stream):
    """Run the functions of `names` that start with test_, and count the failures."""
    passed, failures, lacks = 0, 0, []
    for title, test in list(names.items()):
        if not title.startswith("test_"):
            continue
        try:
            test()
            passed += 1
        except SkipTest as lack:
            lacks.append(str(lack))
        except Exception:
            failures += 1
            say(f"{label}: FAIL on rank {comm.rank}\n{traceback.format_exc()}")
    skipped = f"; {len(lacks)} skipped that need {', '.join(sorted(set(lacks)))}"
    say(f"{label}: {passed} passed on {comm.route(stream)}{skipped if lacks else ''}")
    return failures
