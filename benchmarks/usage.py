#!/usr/bin/env python3
"""Time `lab usage` beside ccusage, tokscale and cat, on a corpus from usage_corpus.py. Linux only.

    usage.py --lab target/release/lab --peers NODE_MODULES CORPUS [--large CORPUS] [--aim TIMES]

NODE_MODULES holds ccusage@20.0.24 and @tokscale/cli-linux-x64-gnu@4.17.0. Every answer of Lab is
checked against the corpus's expected.json. It exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import fresh_project, run

APPENDS = 20
IDLE_SECONDS = 3


@dataclass
class Run:
    seconds: float
    peak_mb: float


def timed(command: list[str]) -> Run:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Run(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6)


class Lab:
    def __init__(self, exe: Path, corpus: Path) -> None:
        self.exe = str(exe)
        self.corpus = corpus
        self.expected: dict[str, int] = json.loads((self.corpus / "expected.json").read_text())

    def answer(self) -> float:
        """Seconds to a right answer."""
        began = time.perf_counter()
        printed = run(self.exe, "usage", "--json")
        seconds = time.perf_counter() - began
        totals = json.loads(printed)["totals"]
        if any(totals[field] != count for field, count in self.expected.items()):
            sys.exit(f"wrong totals: {totals}, not {self.expected}")
        return seconds

    def daemon(self) -> Path:
        return Path("/proc") / str(json.loads(run(self.exe, "daemon", "status", "--json"))["pid"])

    def peak_mb(self) -> float:
        return number(self.daemon() / "status", "VmHWM:") * 1024 / 1e6

    def append(self, path: Path) -> float:
        """Seconds from a new response on disk to an answer that has it."""
        self.expected["output"] += 1
        self.expected["responses"] += 1
        message = {"id": f"msg_{self.expected['responses']}", "model": "claude-opus-5", "usage": {"output_tokens": 1}}
        with path.open("a") as transcript:
            print(
                json.dumps({"type": "assistant", "timestamp": "2026-11-15T12:00:00Z", "message": message}),
                file=transcript,
            )
        return self.answer()

    def appends(self) -> tuple[float, float]:
        """The slowest append to a copy of the largest transcript, and the daemon's reads for each, in kB."""
        largest = max(self.corpus.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_size)
        copy = Path(shutil.copy(largest, largest.with_name("appended.jsonl")))
        try:
            self.answer()
            io = self.daemon() / "io"
            before = number(io, "rchar:")
            slowest = max(self.append(copy) for _ in range(APPENDS))
            return slowest, (number(io, "rchar:") - before) / APPENDS / 1e3
        finally:
            copy.unlink()

    def slowest_write_while_indexing(self) -> float:
        """Seconds that a checkpoint or a task command takes, at worst, during the first indexing."""
        slowest = 0.0
        with subprocess.Popen([self.exe, "usage"], stdout=subprocess.DEVNULL) as indexing:
            run(self.exe, "ping")
            while indexing.poll() is None:
                for args in ["inicio", "T"], ["checkpoint", "decision", "Go on"], ["fin", "T"]:
                    began = time.perf_counter()
                    ended = subprocess.run([self.exe, *args], capture_output=True)
                    slowest = max(slowest, time.perf_counter() - began)
                    # An unsolved task exits 1.
                    if ended.returncode > (args[0] == "fin"):
                        sys.exit(ended.stderr.decode())
        return slowest

    def idle_cpu_ms(self) -> float:
        threads = self.daemon() / "task"
        time.sleep(1)
        before = cpu_ms(threads)
        time.sleep(IDLE_SECONDS)
        return sum(ms - before.get(thread, 0) for thread, ms in cpu_ms(threads).items())


def cpu_ms(threads: Path) -> dict[str, float]:
    return {thread.name: int((thread / "schedstat").read_text().split()[0]) / 1e6 for thread in threads.iterdir()}


def number(file: Path, label: str) -> int:
    return int(file.read_text().split(label)[1].split()[0])


@contextmanager
def fresh_lab(exe: Path, corpus: Path) -> Iterator[Lab]:
    """An environment in which no tool has cached anything."""
    with fresh_project(str(exe)):
        os.environ.update(CLAUDE_CONFIG_DIR=str(corpus), TZ="UTC", TOKSCALE_PRICING_CACHE_ONLY="1")
        yield Lab(exe, corpus)


def one_round(exe: Path, peers: Path, corpus: Path, large: Path | None) -> dict[str, Run]:
    def cat(folder: Path) -> Run:
        """The first reading only warms the page cache, for every tool alike."""
        command = ["find", f"{folder}/projects", "-name", "*.jsonl", "-exec", "cat", "{}", "+"]
        timed(command)
        return timed(command)

    ccusage = [str(next(peers.glob("@ccusage/*/bin/ccusage"))), "claude", "daily", "--json", "--offline"]
    tokscale = [str(next(peers.glob("@tokscale/*/bin/tokscale"))), "models", "--json", "-c", "claude", "--no-spinner"]
    with fresh_lab(exe, corpus):
        runs = {"cat": cat(corpus)}
        runs["ccusage"] = timed(ccusage)
        runs["tokscale, first"] = timed(tokscale)
        runs["tokscale, repeat"] = timed(tokscale)
    with fresh_lab(exe, corpus) as lab:
        runs["lab, first"] = Run(lab.answer(), lab.peak_mb())
        runs["lab, repeat"] = Run(statistics.median(lab.answer() for _ in range(9)), lab.peak_mb())
    if large:
        with fresh_lab(exe, large) as lab:
            runs["cat, large"] = cat(large)
            runs["lab, large"] = Run(lab.answer(), lab.peak_mb())
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description="Time `lab usage` beside its peers.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--lab", type=Path, required=True)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--large", type=Path, help="a corpus ten times the size")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--aim", type=int, default=5, help="times faster than ccusage, for this shape of corpus")
    args = parser.parse_args()
    exe, corpus, large = args.lab.resolve(), args.corpus.resolve(), args.large and args.large.resolve()

    peers = args.peers.resolve()
    rounds = [one_round(exe, peers, corpus, large) for _ in range(args.rounds)]
    seconds = {name: statistics.median(runs[name].seconds for runs in rounds) for name in rounds[0]}
    peak = {name: max(runs[name].peak_mb for runs in rounds) for name in rounds[0]}
    for name in rounds[0]:
        print(f"{name:18}{seconds[name]:8.3f} s" + ("" if name.startswith("cat") else f"{peak[name]:7.0f} MB"))

    with fresh_lab(exe, corpus) as lab:
        slowest, read_kb = lab.appends()
        idle = lab.idle_cpu_ms()
    with fresh_lab(exe, large or corpus) as lab:
        print(f"slowest checkpoint or task command while indexing: {lab.slowest_write_while_indexing() * 1e3:.0f} ms")
    at_least = [
        ("first answer, times faster than ccusage", seconds["ccusage"] / seconds["lab, first"], args.aim),
        ("repeat, times faster than tokscale's", seconds["tokscale, repeat"] / seconds["lab, repeat"], 20),
    ]
    at_most = [
        ("peak MB", peak["lab, repeat"], 60),
        (f"slowest of {APPENDS} appends, ms ({read_kb:.0f} kB read each)", slowest * 1e3, 50),
        (f"CPU ms in {IDLE_SECONDS} idle seconds", idle, 1),
    ]
    if large:
        at_most.append(("large corpus, times the time", seconds["lab, large"] / seconds["lab, first"], 11))
        at_most.append(("large corpus, times the memory", peak["lab, large"] / peak["lab, first"], 2))
    targets = [(name, value, f">= {bound}", value >= bound) for name, value, bound in at_least]
    targets += [(name, value, f"<= {bound}", value <= bound) for name, value, bound in at_most]
    for name, value, target, met in targets:
        print(f"{name:50}{value:7.1f}  {target:6} {'met' if met else 'MISSED'}")
    sys.exit(not all(met for *_, met in targets))


if __name__ == "__main__":
    main()
