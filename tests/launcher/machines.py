"""Check gpurun's placement on each machine of a folder, against its expected.json."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

Json = dict[str, Any]


def cpu_list(text: str) -> set[int]:
    spans = [
        [int(number) for number in span.split("-")] for span in text.split(",") if span
    ]
    return {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}


def read_cores(path: Path, allowed: set[int]) -> list[set[int]]:
    cores = [
        {
            int(pu.attrib["os_index"])
            for pu in core.iter("object")
            if pu.get("type") == "PU"
        }
        & allowed
        for core in ElementTree.parse(path).iter("object")
        if core.get("type") == "Core"
    ]
    return [core for core in cores if core] or [{cpu} for cpu in allowed]


def check_cpus(
    sets: list[set[int]], near: list[set[int]], cores: list[set[int]]
) -> None:
    allowed = set().union(*cores)
    for cpus in sets:
        assert cpus and cpus <= allowed, "within what is allowed"
        assert all(core <= cpus for core in cores if core & cpus), "whole cores"
    loads = [sum(core <= cpus for cpus in sets) for core in cores]
    if len(sets) > len(cores):
        assert max(loads) - min(loads) <= 1, "shared evenly"
        return
    assert max(loads) == 1, "apart"
    threads = 2 if len(allowed) >= 2 * len(sets) else 1
    assert all(len(cpus) >= threads for cpus in sets), "two threads"
    for home in filter(None, near):
        group = [cpus for cpus, own in zip(sets, near) if own == home]
        counts = [sum(core <= cpus for core in cores) for cpus in group]
        assert max(counts) - min(counts) <= 1, "even shares"
        if len(home) >= threads * len(group) and sum(
            core <= home for core in cores
        ) >= len(group):
            assert set().union(*group) == home, "all the near cores, and no other"


def check_gpus(ranks: list[Json], gpus: list[Json]) -> None:
    for rank, gpu in zip(ranks, gpus):
        assert rank["gpu"] == gpu["pci"], "GPU"
        assert sorted(rank["nics"]) == gpu["nearest_nics"], "NICs"
        if cpu_list(rank["cpus"]) <= cpu_list(gpu["local_cpus"]):
            assert set(rank["numa"]) <= set(gpu["numa"]), "NUMA nodes"
        users = Counter(other["nics"][0] for other in ranks if other["nics"])
        loads = [users[nic] for nic in rank["nics"]]
        assert not loads or max(loads) - min(loads) <= 1, "NICs spread"


def check_machine(gpurun: str, path: Path, expected: Json) -> None:
    cores = read_cores(path, cpu_list(expected["cpus"]))
    default = len(expected["gpus"]) or len(cores)
    for count in (
        default,
        1,
        default - 1,
        default + 1,
        3 * default,
        2 * len(cores) + 1,
    ):
        print(path.name, count, "ranks", flush=True)
        command = [gpurun, "--dry-run", "--json", "--topology", str(path)]
        command += [] if count == default else ["-np", str(count)]
        ranks = json.loads(subprocess.check_output([*command, "app"]))["ranks"]
        assert [rank["local_rank"] for rank in ranks] == list(range(count))
        gpus = (expected["gpus"] * count)[:count]
        check_gpus(ranks, gpus)
        assert gpus or all(rank["gpu"] is None for rank in ranks)
        near = [cpu_list(gpu["local_cpus"]) for gpu in gpus] or [
            cpu_list(expected["cpus"])
        ] * count
        check_cpus([cpu_list(rank["cpus"]) for rank in ranks], near, cores)


def main(gpurun: str, folder: str) -> None:
    machines = json.loads(Path(folder, "expected.json").read_text())
    assert machines
    for name, expected in machines.items():
        check_machine(gpurun, Path(folder, name), expected)


if __name__ == "__main__":
    main(*sys.argv[1:])
