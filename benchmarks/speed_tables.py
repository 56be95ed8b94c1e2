"""Timing whole processes, for `speed.py`. This process stays small, since a child starts with its parent's peak."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

Command = list[str | Path]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float
    """Of the largest process, where the command starts others."""


def run(command: Command) -> Timing:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()[-2000:]}\nfailed: {command}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Timing(seconds, usage.ru_utime + usage.ru_stime, peak_gb)


class Timer:
    """Each round starts with the folder `out` empty."""

    def __init__(self, out: Path, repeats: int) -> None:
        self.out, self.repeats = out, repeats

    def table(
        self, commands: dict[str, Command], *, peers: dict[str, Command] | None = None, repeats: int | None = None
    ) -> None:
        """The commands take turns, so that a change in the machine's speed falls on all alike. Peers go midway."""
        peers, rounds = peers or {}, repeats or self.repeats
        timings: dict[str, list[Timing]] = {title: [] for title in commands | peers}
        for number in range(rounds):
            shutil.rmtree(self.out, ignore_errors=True)
            self.out.mkdir(parents=True)
            for title, command in (commands | peers if number == (rounds - 1) // 2 else commands).items():
                timings[title].append(run(command))
        titles = ["Median s", "Range", "CPU s", "Peak GB", *(f"Times as fast as {peer}" for peer in peers)]
        print("| |", " | ".join(titles), "|\n|---" + "|---" * len(titles) + "|")
        for title, own in timings.items():
            times, cpu_times, peaks = zip(*own, strict=True)
            median, spread = statistics.median(times), f"{min(times):.2f} to {max(times):.2f}" if own[1:] else "once"
            cells = [f"{median:.2f}", spread, f"{statistics.median(cpu_times):.2f}", f"{max(peaks):.2f}"]
            ratios = [f"{timings[peer][0].seconds / median:.1f}" for peer in peers]
            print(f"| {title} |", " | ".join(cells + ratios), "|", flush=True)
