"""What the benchmarks share: a throwaway home, a timer, and callers that know only the socket."""

import asyncio
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

Call = tuple[str, dict[str, object]]
CALLERS = 16


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@contextmanager
def fresh_project(lab: str) -> Iterator[Path]:
    """Moves to an empty project with a home and a daemon of its own, and yields the folder around them."""
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        path = f"{Path(lab).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder, LAB_HOME=str(top / "lab"), CLAUDE_CONFIG_DIR=str(top / "claude"))
        (top / "project").mkdir()
        os.chdir(top / "project")
        try:
            yield top
        finally:
            run(lab, "daemon", "stop")


def times(command: str, runs: int, *options: str) -> list[float]:
    """The milliseconds of each run of a command, from the fastest. It needs hyperfine."""
    with tempfile.NamedTemporaryFile() as results:
        run("hyperfine", "-N", "--warmup=3", f"--runs={runs}", f"--export-json={results.name}", *options, command)
        return sorted(seconds * 1000 for seconds in json.load(results)["results"][0]["times"])


def call_all(lab: str, calls: Iterable[Call]) -> None:
    """Shares the calls among 16 new connections. Each waits for a reply before it sends its next call."""
    endpoint = json.loads(run(lab, "daemon", "start", "--json"))["endpoint"]
    waiting = iter(calls)

    async def caller() -> None:
        reader, writer = await asyncio.open_unix_connection(endpoint, limit=1 << 24)
        for method, params in waiting:
            writer.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
            if b'"result"' not in (reply := await reader.readline()):
                raise RuntimeError(reply)
        writer.close()

    async def callers() -> None:
        await asyncio.gather(*(caller() for _ in range(CALLERS)))

    asyncio.run(callers())
