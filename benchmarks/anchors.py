"""Cites random lines of a repository at an earlier commit, and holds Lab's verdicts at the last one against git's diff.

Usage: python3 benchmarks/anchors.py target/release/lab REPOSITORY...

It lists each anchor on which the two differ. Nothing of a repository runs.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from common import call_all, fresh_project, run

ANCHORS = 300
COMMITS_BACK = 250
SOURCES = ["*.py", "*.go", "*.rs", "*.js", "*.cs"]


def lines_of(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")


def words(lines: list[str]) -> str:
    return re.sub(r"""[\s"'()\[\]{},;]""", "", "".join(lines))


def is_touched(diff: str, first: int, last: int) -> bool:
    for start, count in re.findall(r"^@@ -(\d+)(?:,(\d+))? ", diff, re.MULTILINE):
        at, length = int(start), int(count or 1)
        if (at <= last and first < at + length) if length else first <= at < last:
            return True
    return False


def judge(lab: str, repository: Path) -> Counter[str]:
    run("git", "clone", "-q", str(repository), ".")
    new = run("git", "rev-parse", "HEAD").strip()
    run("git", "reset", "-q", "--hard", f"HEAD~{COMMITS_BACK}")
    old = run("git", "rev-parse", "HEAD").strip()
    files = {path: lines_of(path) for path in run("git", "ls-files", *SOURCES).splitlines()}
    starts = [(path, at) for path, lines in files.items() for at, line in enumerate(lines[:-6]) if words([line])]
    chance = random.Random(1)
    cited = [(path, at + 1, at + chance.choice([1, 1, 3, 6])) for path, at in chance.sample(starts, ANCHORS)]
    goal = {"project": str(Path.cwd()), "type": "goal"}
    places = ["{}:{}-{}".format(*anchor) for anchor in cited]
    call_all(lab, [("record_checkpoint", {**goal, "summary": place, "relatedFiles": [place]}) for place in places])

    run("git", "reset", "-q", "--hard", new)
    found = {own["summary"]: own for own in json.loads(run(lab, "comprehension", "--json"))["current"]}
    renames = run("git", "diff", "--name-status", "--diff-filter=R", "-M", old, new).splitlines()
    renamed = dict(line.split("\t")[1:] for line in renames)
    counts: Counter[str] = Counter()
    for place, (path, first, last) in zip(places, cited, strict=True):
        diff = run("git", "diff", "-U0", "-M", old, new, "--", path, renamed.get(path, path))
        anchor, is_stale = found[place]["anchors"][0], found[place]["stale"]
        if is_stale == is_touched(diff, first, last):
            counts["both say changed" if is_stale else "both say unchanged"] += 1
            continue
        kind = "unchanged for git, and stale"
        if not is_stale:
            now = lines_of(anchor["path"])[anchor["lines"]["first"] - 1 : anchor["lines"]["last"]]
            is_same = words(files[path][first - 1 : last]) in words(now)
            kind = "fresh, with the same words moved or laid out anew" if is_same else "changed, and fresh"
        counts[kind] += 1
        print(f"{repository} {place} -> {anchor['path']} {anchor.get('lines')}: {kind}")
    return counts


def main() -> None:
    lab, *repositories = (Path(argument).resolve() for argument in sys.argv[1:])
    counts: Counter[str] = Counter()
    for repository in repositories:
        with fresh_project(str(lab)):
            counts += judge(str(lab), repository)
    for kind, count in counts.most_common():
        print(f"{count:5} {kind}")


if __name__ == "__main__":
    main()
