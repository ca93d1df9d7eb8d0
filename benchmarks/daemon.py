"""Times `lab ping` and durable writes, each beside its floor, and follows the daemon's memory. Linux only.

Usage: python3 benchmarks/daemon.py target/release/lab [ping] [writes] [memory]
"""

import json
import os
import re
import sys
import time
from pathlib import Path
from statistics import median

from common import CALLERS, Call, call_all, fresh_project, run, times

WRITES = 20_000
SYNCS = 2_000
CALLS = 1_000_000
CALLS_BETWEEN_CONNECTS = 2_000


def checkpoint(number: int) -> Call:
    params: dict[str, object] = {
        "project": os.getcwd(),
        "context": {"session": f"session-{number // 500}"},
        "type": "decision",
        "summary": f"Note {number}: retry only the calls that are idempotent",
        "request_id": f"request-{number}",
    }
    return "record_checkpoint", params


def ping(lab: str) -> None:
    run(lab, "ping")
    empty, own = (median(times(command, 1000)) for command in ["true", f"{lab} ping"])
    print(f"lab ping {own:.2f} ms, true {empty:.2f} ms: {own / empty:.1f} times")


def writes(lab: str) -> None:
    began = time.perf_counter()
    with open("synced", "wb", buffering=0) as file:
        for _ in range(SYNCS):
            file.write(bytes(4096))
            os.fsync(file.fileno())
    print(f"{SYNCS / (time.perf_counter() - began):,.0f} appends a second with fsync, from one writer")

    began = time.perf_counter()
    call_all(lab, map(checkpoint, range(WRITES)))
    print(f"{WRITES / (time.perf_counter() - began):,.0f} durable checkpoints a second, from {CALLERS} callers")
    if json.loads(run(lab, "comprehension", "status", "--json"))["total"] != WRITES:
        sys.exit("some checkpoints were not stored")


def mixed(number: int) -> Call:
    """Of each ten calls: a write, two queries, and seven that touch no data."""
    project = os.getcwd()
    match number % 10:
        case 0:
            return checkpoint(number // 10)
        case 1:
            return "ledger.search", {"project": project, "query": f"{number // 20}x"}
        case 2:
            return "lab.abiertas", {"project": project}
        case _:
            return "eco", {"text": f"call {number}"}


def memory(lab: str) -> None:
    status = Path("/proc") / str(json.loads(run(lab, "daemon", "start", "--json"))["pid"]) / "status"
    for done in range(CALLS_BETWEEN_CONNECTS, CALLS + 1, CALLS_BETWEEN_CONNECTS):
        call_all(lab, map(mixed, range(done - CALLS_BETWEEN_CONNECTS, done)))
        if done % (CALLS // 10) == 0:
            resident = int(re.findall(r"VmRSS:\s*(\d+)", status.read_text())[0])
            print(f"{resident * 1024 / 1e6:5.1f} MB resident after {done:9,} calls", flush=True)


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    parts = {"ping": ping, "writes": writes, "memory": memory}
    for name in sys.argv[2:] or parts:
        with fresh_project(lab):
            parts[name](lab)


if __name__ == "__main__":
    main()
