#!/usr/bin/env python3
"""Times `spirula diff`, `reflect` and `lint` beside spirv-diff, SPIRV-Cross and spirv-lint.

    bench/inspection.py DIRECTORY

`diff` compares each module with its `--compact-ids` form. A time is the best of up to five whole processes. A module on
which the peer fails is left out, and a peer that exceeds the timeout counts as taking that long.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TIMEOUT_SECONDS = 5


def measure_seconds(command: list[str | Path]) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.2:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)


def measure_peer_seconds(command: list[str | Path]) -> float | None:
    start = time.perf_counter()
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return TIMEOUT_SECONDS
    except subprocess.CalledProcessError:
        return None
    seconds = time.perf_counter() - start
    return seconds if seconds > 1 else measure_seconds(command)


def main() -> None:
    speedups: dict[str, list[float]] = {"diff": [], "reflect": [], "lint": []}
    with tempfile.TemporaryDirectory() as directory:
        compact = Path(directory, "compact.spv")
        for module in sorted(Path(sys.argv[1]).rglob("*.spv")):
            subprocess.run(["spirula", "opt", "--compact-ids", module, "-o", compact], check=True)
            jobs: list[tuple[str, list[str | Path], list[str | Path]]] = [
                ("diff", ["--full", module, compact], ["spirv-diff", module, compact]),
                ("reflect", ["--json", module], ["spirv-cross", module, "--reflect"]),
                ("lint", [module], ["spirv-lint", module]),
            ]
            for name, arguments, peer_command in jobs:
                if peer_seconds := measure_peer_seconds(peer_command):
                    speedups[name].append(peer_seconds / measure_seconds(["spirula", name, *arguments]))
    for name, ratios in speedups.items():
        print(f"{name}: {len(ratios)} modules, {statistics.geometric_mean(ratios):.1f}x (worst {min(ratios):.1f}x)")


if __name__ == "__main__":
    main()
