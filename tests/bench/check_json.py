"""Check that a file of gpucoll-bench -J agrees with itself and with the text of the same run, on standard input."""

import json
import math
import os
import statistics
import sys
from pathlib import Path
from typing import Any


def bus_factor(collective: str, ranks: int) -> float:
    others = (ranks - 1) / ranks
    if collective == "all_reduce":
        return 2 * others
    has_blocks = any(word in collective for word in ("gather", "scatter", "alltoall"))
    return others if has_blocks else 1


def assert_close(got: float, expected: float, printed_decimals: int = 12) -> None:
    assert math.isclose(got, expected, rel_tol=1e-5, abs_tol=10.0**-printed_decimals), (
        got,
        expected,
    )


def assert_printed(text: str, value: float) -> None:
    assert_close(float(text), value, len(text.partition(".")[2]))


def check_table(run: dict[str, Any], lines: list[list[str]], text: str) -> None:
    assert len(run["results"]) == len(lines) > 0
    bandwidths = []
    for row, line in zip(run["results"], lines):
        assert len(line) == 13
        assert line[:5] == [
            str(row[key]) for key in ("size", "count", "type", "redop", "root")
        ]
        assert f"#  {row['route']}" in text
        for half, fields in (
            (row["out_of_place"], line[5:9]),
            (row["in_place"], line[9:]),
        ):
            assert_close(half["alg_bw"], row["size"] / half["time"] / 1000)
            assert_close(
                half["bus_bw"],
                half["alg_bw"] * bus_factor(run["collective"], run["ranks"]),
            )
            for field, key in zip(fields, ("time", "alg_bw", "bus_bw", "nwrong")):
                assert_printed(field, half[key])
            assert half["nwrong"] == 0
            bandwidths.append(half["bus_bw"])
    assert_close(run["average_bus_bandwidth"]["bandwidth"], statistics.mean(bandwidths))
    assert_close(
        float(text.split("# Avg bus bandwidth    :")[1].split()[0]),
        statistics.mean(bandwidths),
    )


def check_compared_row(row: dict[str, Any], line: list[str]) -> None:
    medians = {name: time["median"] for name, time in row["times"].items()}
    assert line[0] == str(row["size"]) and line[-1] == "0"
    for field, (name, time) in zip(line[1::2], row["times"].items()):
        assert 0 < time["q1"] <= time["median"] <= time["q3"]
        assert time["nwrong"] == (None if name in ("limit", "work", "plain") else 0)
        assert_printed(field, time["median"])
    fields = line[1 + 2 * len(medians) : -1]
    assert len(fields) == len(row["ratios"])
    for field, (name, ratio) in zip(fields, row["ratios"].items()):
        above, below = name.split("/")
        divisor = (
            max(medians["collective"], medians["work"])
            if below == "longer"
            else medians[below]
        )
        assert_close(ratio, medians[above] / divisor)
        assert_printed(field, ratio)


def check_comparisons(run: dict[str, Any], lines: list[list[str]]) -> None:
    rows = [row for table in run["comparisons"] for row in table["results"]]
    assert len(rows) == len(lines) > 0
    for row, line in zip(rows, lines):
        check_compared_row(row, line)
    for table in run["comparisons"]:
        assert table["summary"].keys() == table["results"][0]["ratios"].keys()
        for name, summary in table["summary"].items():
            ratios = [row["ratios"][name] for row in table["results"]]
            assert_close(summary["geomean"], statistics.geometric_mean(ratios))
            assert (summary["min"], summary["max"]) == (min(ratios), max(ratios))


def main(json_path: str) -> None:
    run = json.loads(Path(json_path).read_text(encoding="utf-8"))
    text = sys.stdin.buffer.read().decode(errors="replace")
    lines = [line.split() for line in text.splitlines() if line.startswith(" ")]
    assert os.fsencode(json_path).decode(errors="replace") in run["args"]
    assert [device["rank"] for device in run["config"]["devices"]] == list(
        range(run["ranks"])
    )
    assert run["libraries"]["gpucoll"] in text
    assert run["out_of_bounds"] == {"count": 0, "okay": True}
    if "comparisons" in run:
        check_comparisons(run, lines)
    else:
        check_table(run, lines, text)


if __name__ == "__main__":
    main(*sys.argv[1:])
