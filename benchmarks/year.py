"""Times every everyday command after a heavy year of use, and after a tenth of one. Linux only.

Usage: python3 benchmarks/year.py target/release/lab [--scale F] [--keep DIR] [--only WORD]

A ratio near 1 means that a command does not slow down as history grows, and one near 10 that it reads all of it.
A peak includes what the daemon still holds from earlier commands; --only leaves those out. It needs git.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import ledger
from common import CALLERS, Call, call_all, fresh_project
from selftest import EXAMPLE
from usage_corpus import DAY_MS, MAIN_MODELS, Corpus, Thread

RESPONSES, TRANSCRIPTS, PROJECTS, DAYS = 1_000_000, 30_000, 200, 365
EVENTS, SESSIONS, CHECKPOINTS, TRIALS = 500_000, 5_000, 20_000, 5_000
FILES, TESTS = 300, 50
RUNS, SECONDS_FOR_RUNS = 9, 3
CURRENT = "session-0"

Step = Callable[[], object]


@dataclass
class Case:
    """A step to time, and the untimed steps around each run of it."""

    label: str
    timed: Step
    before: Sequence[Step] = ()
    after: Sequence[Step] = ()


def command(lab: str, words: str, payload: str = "", expect: str = "") -> str:
    """Runs lab, or stops the benchmark. A hook and the status line exit 0 when they fail, so their text counts."""
    done = subprocess.run([lab, *shlex.split(words)], input=payload, capture_output=True, text=True)
    if done.returncode or "lab hook:" in done.stderr or expect not in done.stdout:
        sys.exit(f"lab {words} failed (exit {done.returncode}):\n{done.stdout}{done.stderr}")
    return done.stdout


def ask(server: subprocess.Popen[str], method: str, **params: object) -> None:
    assert server.stdin and server.stdout
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
    reply = server.stdout.readline()
    if not reply or json.loads(reply).get("result", {"isError": True}).get("isError"):
        sys.exit(f"lab mcp failed at {method} {params}:\n{reply}")


def settled(lab: str) -> Path:
    """Waits until the daemon has used no CPU for a quarter of a second. Returns its folder in /proc."""
    process = Path("/proc") / str(json.loads(command(lab, "daemon start --json"))["pid"])
    before = None
    while before != (ticks := (process / "stat").read_text().rpartition(")")[2].split()[11:13]):
        before = ticks
        time.sleep(0.25)
    return process


def peak_mb(lab: str) -> float:
    """The daemon's peak memory since the last time that this was asked."""
    process = settled(lab)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0])
    (process / "clear_refs").write_text("5")
    return peak * 1024 / 1e6


def write_transcripts(responses: int, files: int) -> None:
    """Responses without content, which keeps a year near 1 GB. The current session has a hundredth more."""
    corpus, now = Corpus(Path(os.environ["CLAUDE_CONFIG_DIR"]), 0, 1), int(time.time() * 1000)

    def write(cwd: str, session: str, count: int, days_ago: int) -> None:
        folder, model = corpus.root / "projects" / re.sub(r"\W", "-", cwd), corpus.rng.choice(MAIN_MODELS)
        thread = Thread(cwd, session, folder, model, now - days_ago * DAY_MS - count * 6000)
        for _ in range(count):
            head = f'"type":"assistant","message":{{"id":"{corpus.ident("msg")}","model":"{model}","usage":'
            corpus.entry(thread, head.encode() + corpus.usage(thread, 5, 1200, 60_000, 300, True) + b"}")
        corpus.save(folder / f"{session}.jsonl", thread.lines)

    for number in range(files):
        count = len(range(number, responses, files))
        write(f"/home/dev/project{number % PROJECTS}", corpus.uuid(), count, number % DAYS)
    write(os.getcwd(), CURRENT, responses // 100, 0)


def import_events(lab: str, events: int, sessions: int) -> None:
    """Tool calls as the hooks record them, a tenth of them in the current session."""
    for session in reversed(range(sessions)):
        file = Path(f"../events/session-{session}/events.jsonl")
        file.parent.mkdir(parents=True)
        stamp = time.strftime("%FT%T.000Z", time.gmtime(time.time() - session / sessions * DAYS * DAY_MS / 1000))
        with file.open("w") as lines:
            for number in range(events * 9 // 10 // (sessions - 1) if session else events // 10):
                state = ["started", "completed"][number % 2]
                data = {"toolCallId": f"{session}-{number // 2}", "toolName": "Edit"}
                event = {"id": f"exec-{uuid.uuid4()}", "timestamp": stamp, "family": "execution"}
                event |= {"type": f"tool_{state}", "summary": f"Tool Edit {state}"}
                target = {} if number % 2 else {"target": ledger.source(number % FILES)}
                print(json.dumps({**event, "data": data | target}), file=lines)
        # In batches, so that the building's peak is not that of one huge import.
        if session % 250 == 0:
            command(lab, "comprehension import ../events")
            shutil.rmtree("../events")


def checkpoints(count: int, sessions: int) -> Iterator[Call]:
    for number, (method, params) in enumerate(ledger.checkpoints(count)):
        params["context"] = {"session": f"session-{(count - 1 - number) * sessions // count}"}
        if number % 10 == 9:
            del params["relatedFiles"]
        yield method, params


def run_trials(lab: str, count: int, sessions: int) -> None:
    # The daemon refuses the claim `resuelto` unless the build and the tests passed.
    steps: dict[str, dict[str, object]] = {"inicio": {"dificultad": 2}, "build": {}, "run": {}}
    steps["fin"] = {"resultado": "resuelto"}
    for first in range(0, count, CALLERS):
        trials: list[dict[str, object]] = [
            {"project": os.getcwd(), "id": f"T-{number}", "context": {"session": f"session-{number % sessions}"}}
            for number in range(first, min(first + CALLERS, count))
        ]
        for step, params in steps.items():
            call_all(lab, ((f"lab.{step}", trial | params) for trial in trials))


def build(lab: str, scale: float) -> None:
    def scaled(size: int) -> int:
        return max(2, round(size * scale))

    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    Path("passed.txt").write_text("".join(f"PASS test_{number}\n" for number in range(TESTS)))
    Path("lab.toml").write_text('[build]\ncommand = ["true"]\n[run]\ncommand = ["cat", "passed.txt"]\n')
    ledger.FILES = FILES
    ledger.make_project()
    import_events(lab, scaled(EVENTS), scaled(SESSIONS))
    call_all(lab, checkpoints(scaled(CHECKPOINTS), scaled(SESSIONS)))
    ledger.move_on()
    run_trials(lab, scaled(TRIALS), scaled(SESSIONS))
    write_transcripts(scaled(RESPONSES), scaled(TRANSCRIPTS))
    # The first two wait until every transcript is read and the search index is whole.
    for words in ["usage", "search note", "watch ."]:
        command(lab, words)


def cases(lab: str, server: subprocess.Popen[str], task: str) -> Iterator[Case]:
    """`task` is open throughout. `inicio` and `fin` open and close another."""
    other, place = f"{task}-B", f"{ledger.source(5)}:150"

    def cli(words: str, expect: str = "", **fields: object) -> Step:
        payload = json.dumps({"session_id": CURRENT, "cwd": os.getcwd(), **fields})
        return partial(command, lab, words, payload, expect)

    def tool(name: str, **arguments: object) -> Case:
        return Case(f"mcp {name}", partial(ask, server, "tools/call", name=name, arguments=arguments))

    starting = cli("hook", "additionalContext", hook_event_name="SessionStart", source="resume")
    edit = {"file_path": os.path.abspath(ledger.source(5)), "old_string": "a", "new_string": "b"}
    start, finish = cli(f"inicio {other} --dificultad 2"), cli(f"fin {other}")
    green = [start, cli(f"build {other}"), cli(f"run {other}")]

    yield Case("hook PreToolUse", cli("hook", hook_event_name="PreToolUse", tool_name="Edit", tool_input=edit))
    yield Case("hook Stop", cli("hook", hook_event_name="Stop"))
    yield Case("hook SessionStart", starting)
    yield Case("checkpoint", cli(f"checkpoint decision 'Retry once' --file {place}"))
    yield Case("why", cli(f"why {place}"))
    yield Case("search", cli("search retry cache"))
    yield Case("inicio", start, after=[finish])
    yield Case("build", cli(f"build {task}"))
    yield Case("run", cli(f"run {task}"), before=[cli(f"build {task}")])
    yield Case("intervencion", cli(f"intervencion {task} 'Gave a hint'"))
    yield Case("show", cli(f"show {task}"))
    yield Case("fin", finish, before=green)
    yield Case("statusline", cli("statusline", task))
    yield tool("record_comprehension_event", type="decision", summary="Retry once", relatedFiles=[place])
    yield tool("why", path=place)
    yield tool("search_checkpoints", query="retry cache")
    yield Case("mcp inicio", tool("inicio", id=other, dificultad=2).timed, after=[finish])
    yield from (tool(name, id=task) for name in ["build", "run", "show"])
    yield Case("mcp fin", tool("fin", id=other).timed, before=green)
    yield from map(tool, ["brief", "comprehension_status", "comprehension"])
    plain = ["comprehension brief", "comprehension status", "status", "selftest", "usage --since today", "usage"]
    plain += ["doctor", "comprehension", "review", "informe", "import"]
    plain += re.findall(r"(?m)^  (projects) ", command(lab, "--help"))
    yield from (Case(words, cli(words)) for words in plain)
    yield Case("first call after a restart: hook SessionStart", starting, before=[cli("daemon stop")])


def median_ms(case: Case) -> float:
    taken: list[float] = []
    while len(taken) < RUNS and sum(taken) < SECONDS_FOR_RUNS:
        for step in case.before:
            step()
        began = time.perf_counter()
        case.timed()
        taken.append(time.perf_counter() - began)
        for step in case.after:
            step()
    return median(taken) * 1000


def measure(lab: str, only: str) -> dict[str, tuple[float, float]]:
    """The milliseconds of each case, and the daemon's peak MB during it."""
    os.environ.update(CLAUDE_CODE_SESSION_ID=CURRENT, LAB_HOOK_TIMEOUT="600")
    task = f"OPEN-{int(time.time())}"
    command(lab, f"inicio {task} --dificultad 2 --max-intervenciones 0")
    command(lab, f"build {task}")
    command(lab, "daemon stop")
    peak_mb(lab)
    with subprocess.Popen([lab, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        client = {"name": "year", "version": "1"}
        ask(server, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
        found = {case.label: (median_ms(case), peak_mb(lab)) for case in cases(lab, server, task) if only in case.label}
    command(lab, f"fin {task}")
    return found


def world(lab: str, kept: Path | None, scale: float, only: str) -> tuple[dict[str, tuple[float, float]], str]:
    """Builds one state, unless it was kept, and measures it. Returns the results and a line about the state."""
    if kept and kept.exists() and not (kept / "built.txt").exists():
        sys.exit(f"{kept} is not a finished build: remove it, or name another folder")
    with fresh_project(lab) as temporary:
        top = kept or temporary
        os.environ.update(HOME=str(top), LAB_HOME=str(top / "lab"), CLAUDE_CONFIG_DIR=str(top / "claude"))
        (top / "project").mkdir(parents=True, exist_ok=True)
        os.chdir(top / "project")
        if not (built := top / "built.txt").exists():
            print(f"Building {scale:g} of a year", file=sys.stderr)
            began = time.perf_counter()
            build(lab, scale)
            seconds = time.perf_counter() - began
            built.write_text(f"{scale:g} of a year, built in {seconds:,.0f} s with a peak of {peak_mb(lab):,.0f} MB")
        print(f"Measuring {built.read_text()}", file=sys.stderr)
        found = measure(lab, only)
        command(lab, "daemon stop")
        size = sum(file.stat().st_size for file in (top / "lab").glob("lab.db*"))
        return found, f"- Database: {size / 1e6:,.1f} MB for {built.read_text()}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time everyday commands after a heavy year, and after a tenth.")
    parser.add_argument("lab", type=os.path.abspath)
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="multiply every size")
    parser.add_argument("--keep", type=os.path.realpath, metavar="DIR", help="build here, or reuse what is here")
    parser.add_argument("--only", default="", metavar="WORD", help="time only the commands that have this word")
    args = parser.parse_args()
    if args.scale <= 0:
        parser.error("--scale must be above 0")
    tenth, small = world(args.lab, args.keep and Path(args.keep, "tenth"), args.scale / 10, args.only)
    if not tenth:
        parser.error(f"no command has {args.only!r} in its name")
    whole, large = world(args.lab, args.keep and Path(args.keep, "whole"), args.scale, args.only)
    print("| Command | A tenth, ms | The whole, ms | Ratio | Daemon's peak, MB |\n|---|--:|--:|--:|--:|")
    for label in sorted(whole, key=lambda label: tenth[label][0] / whole[label][0]):
        (before, _), (after, peak) = tenth[label], whole[label]
        print(f"| {label} | {before:,.1f} | {after:,.1f} | {after / before:.1f} | {peak:,.0f} |")
    print("", small, large, sep="\n")


if __name__ == "__main__":
    main()
