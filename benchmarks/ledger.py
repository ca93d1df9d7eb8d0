"""Times the brief and `lab why` over a large ledger, beside git's answers to like questions.

Usage: python3 benchmarks/ledger.py target/release/lab [EVENTS]

Every event is a checkpoint that cites lines, which is the worst case. It needs git and hyperfine.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

FILES = 1000
LINES = 300
CALLERS = 16
TYPES = ["decision", "constraint", "evidence", "failure", "hypothesis", "validation"]
WORDS = ["retry", "batch", "cache", "schema", "timeout", "order", "lock", "index", "queue", "token"]


def source(number: int) -> str:
    return f"src/part{number % 20}/file{number}.rs"


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit() -> None:
    run("git", "add", "-A")
    run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "work")


def make_project() -> None:
    for number in range(FILES):
        file = Path(source(number))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"let value_{number}_{line} = step({line});\n" for line in range(LINES)))
    run("git", "init", "-q")
    commit()


def move_on() -> None:
    """Edits a fifth of the files, renames ten and deletes ten."""
    for number in range(0, FILES, 5):
        file = Path(source(number))
        file.write_text("// moved down\n" + file.read_text().replace("step(1", "leap(1"))
    for number in range(1, FILES, 100):
        Path(source(number)).rename(source(number).replace("file", "renamed"))
        Path(source(number + 1)).unlink()
    commit()


def checkpoints(count: int) -> Iterator[dict[str, object]]:
    chance = random.Random(6)
    for number in range(count):
        first = chance.randint(1, LINES - 10)
        yield {
            "project": os.getcwd(),
            "context": {"session": f"session-{number // 500}"},
            "type": chance.choice(TYPES),
            "summary": f"Note {number}: " + " ".join(chance.choices(WORDS, k=12)),
            "relatedFiles": [f"{source(chance.randrange(FILES))}:{first}-{first + 9}"],
        }


async def record(endpoint: str, waiting: Iterator[dict[str, object]]) -> None:
    async def caller() -> None:
        reader, writer = await asyncio.open_unix_connection(endpoint)
        for params in waiting:
            request = {"jsonrpc": "2.0", "id": 1, "method": "record_checkpoint", "params": params}
            writer.write(json.dumps(request).encode() + b"\n")
            if b'"result"' not in (reply := await reader.readline()):
                raise RuntimeError(reply)
        writer.close()

    await asyncio.gather(*(caller() for _ in range(CALLERS)))


def measure(label: str, command: str, results: Path) -> None:
    run("hyperfine", "-N", "--warmup=3", "--runs=40", f"--export-json={results}", command)
    times = sorted(json.loads(results.read_text())["results"][0]["times"])
    print(f"{label:38} median {times[20] * 1000:6.1f} ms   slowest {times[-1] * 1000:6.1f} ms")


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    events = int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        os.environ.update(LAB_HOME=str(top / "lab"), HOME=folder, CLAUDE_CONFIG_DIR=str(top / "claude"))
        (top / "project").mkdir()
        os.chdir(top / "project")
        make_project()
        run(lab, "ping")
        try:
            endpoint = json.loads(run(lab, "daemon", "status", "--json"))["endpoint"]
            began = time.perf_counter()
            asyncio.run(record(endpoint, checkpoints(events)))
            print(f"{events / (time.perf_counter() - began):,.0f} checkpoints a second from {CALLERS} callers")
            move_on()
            print(json.loads(run(lab, "comprehension", "status", "--json"))["total"], "events")
            renamed = source(1).replace("file", "renamed")
            for label, command in [
                ("the brief", f"{lab} comprehension brief"),
                ("lab why, an edited file", f"{lab} why {source(5)}"),
                ("lab why, a line of it", f"{lab} why {source(5)}:150"),
                ("lab why, a line of a renamed file", f"{lab} why {renamed}:150"),
                ("lab search, one match", f"{lab} search note {events - 1}"),
                ("git log -L, the same line", f"git log -L150,150:{source(5)}"),
                ("grep -r over the events.jsonl files", f"grep -r --include=*.jsonl {source(5)} {top}/lab/ledger"),
            ]:
                measure(label, command, top / "times.json")
        finally:
            run(lab, "daemon", "stop")


if __name__ == "__main__":
    main()
