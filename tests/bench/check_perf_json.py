"""Check the JSON of a *_perf run with -I 1 -K 1 -C 1 -S 1 against the format of nccl-tests, and the text on stdin."""

import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any


def check_iterations(
    report: dict[str, Any], fields: list[str], iterations: int
) -> None:
    times = report["times_us"]
    assert len(times) == iterations and report["skipped_iterations"] == 1
    assert times == [max(each) for each in zip(*report["per_process_max_times_us"])]
    kept = sorted(times[1:])
    expected = {
        "min_us": kept[0],
        "max_us": kept[-1],
        "p99_us": kept[math.ceil(0.99 * len(kept)) - 1],
        "cv_pct": 100 * statistics.pstdev(kept) / statistics.mean(kept),
        "p95_us": kept[math.ceil(0.95 * len(kept)) - 1],
        "p50_us": kept[len(kept) // 2],
        "avg_us": statistics.mean(kept),
        "stdev_us": statistics.pstdev(kept),
    }
    for key, value in expected.items():
        assert math.isclose(report[key], value, rel_tol=1e-6, abs_tol=1e-6), key
    for field, value in zip(fields, expected.values()):
        assert_printed(field, value)


def assert_printed(text: str, value: float) -> None:
    assert abs(float(text) - value) <= 10.0 ** -len(text.partition(".")[2])


def main(json_path: str) -> None:
    run = json.loads(Path(json_path).read_text(encoding="utf-8"))
    text = sys.stdin.buffer.read().decode(errors="replace")
    lines = [line.split() for line in text.splitlines() if line.startswith(" ")]
    config = run["config"]
    assert run["version"] == 3 and run["errors"] == [""]
    assert f"nccl-library={run['nccl_version']}\n" in text
    assert "LC_ALL=C" in run["env"] and "start_time" in run and "end_time" in run
    assert (config["per_iter_timing"], config["parallel_init"]) == ("true", "false")
    assert f"# nThread {config['nthreads']} nGpus {config['ngpus']} " in text
    assert [device["group"] for device in config["devices"]] == [0] * run["ranks"]
    assert run["out_of_bounds"] == {"count": 0, "okay": "true"}
    assert run["average_bus_bandwidth"]["okay"] == "unchecked"
    assert len(run["results"]) == len(lines) > 0
    for row, line in zip(run["results"], lines):
        assert row["root"] == "    -1" and row["experiment_name"] == ""
        for key, fields in (("out_of_place", line[5:13]), ("in_place", line[13:21])):
            assert_printed(fields[0], row[key]["cpu_time"])
            assert_printed(fields[1], row["size"] / row[key]["time"] / 1000)
            check_iterations(
                row[f"{key}_per_iter"], fields[4:], row["actual_iterations"]
            )
        time.strptime(" ".join(line[21:]), "%Y-%m-%d %H:%M:%S")


if __name__ == "__main__":
    main(*sys.argv[1:])
