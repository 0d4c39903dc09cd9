"""holds.py FOLDER EXPRESSION...: the profile there is whole and consistent, and each expression is true of it."""

import json
import math
import re
import sys
from pathlib import Path

folder = Path(sys.argv[1])
profile = json.loads((folder / "profile.json").read_text(encoding="utf-8"))
trace = json.loads((folder / "trace.json").read_text(encoding="utf-8"))
ranks, calls = profile["ranks"], profile["calls"]
slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
culprit = max(ranks, key=lambda rank: rank["caused_wait_s"])["rank"] if ranks else None


def rows(collective, communicator=None, site=".*"):
    return [
        row
        for row in calls
        if row["collective"] == collective
        and communicator in (None, row["communicator"])
        and re.fullmatch(site, row["site"])
    ]


def total(items, key):
    return sum(item[key] for item in items)


assert profile["version"] == 1
assert sorted(path.name for path in folder.iterdir()) == [
    "profile.json",
    "report.html",
    "trace.json",
]
assert math.isclose(total(ranks, "waited_s"), total(calls, "wait_s"), rel_tol=1e-4)
assert math.isclose(
    total(ranks, "waited_s"), total(ranks, "caused_wait_s"), rel_tol=1e-4
)
assert all(row["wait_s"] >= 0 and row["transfer_s"] >= 0 for row in calls)
assert all(event["ts"] >= 0 and event["dur"] >= 0 for event in slices)
for expression in sys.argv[2:]:
    if not eval(expression):
        sys.exit(
            f"false: {expression}\n"
            + "\n".join(str(item)[:600] for item in calls + ranks)
        )
