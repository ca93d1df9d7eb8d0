#!/usr/bin/env bash
# Makes a wheel and an npm package of a built `lab`, for this machine's platform. It needs uv and npm.
# In each, the command `lab` is the executable itself, so a hook starts no Python and no Node.
# Usage: packaging/packages.sh PATH_TO_LAB FOLDER
set -euo pipefail

top=$(cd "$(dirname "$0")/.." && pwd)
lab=$1
file=$(basename "$lab")
mkdir -p "$2"
out=$(cd "$2" && pwd)
version=$("$lab" --version | cut -d' ' -f2)
summary="Evidence for people who run coding agents"
licence="MIT OR Apache-2.0"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The first tag that an index accepts: it names this machine's C library, which the executable may need.
platform=$(uv run -q --no-project --with packaging python -I -c \
  'from packaging.tags import platform_tags; print(next(t for t in platform_tags() if not t.startswith("linux_")))')
wheel=$work/wheel/lab_evidence-$version
mkdir -p "$wheel.data/scripts" "$wheel.dist-info/licenses"
cp "$lab" "$wheel.data/scripts"
cp "$top"/LICENSE-* "$wheel.dist-info/licenses"
printf '%s\n' "Metadata-Version: 2.4" "Name: lab-evidence" "Version: $version" "Summary: $summary" \
  "License-Expression: $licence" >"$wheel.dist-info/METADATA"
printf '%s\n' "Wheel-Version: 1.0" "Generator: packages.sh" "Root-Is-Purelib: false" \
  "Tag: py3-none-$platform" >"$wheel.dist-info/WHEEL"
uv tool run -q wheel pack "$work/wheel" --dest-dir "$out" >&2

system=$(node -p process.platform) cpu=$(node -p process.arch)
mkdir "$work/npm"
cp "$lab" "$top"/LICENSE-* "$work/npm"
cat >"$work/npm/package.json" <<JSON
{
  "name": "lab-evidence-$system-$cpu",
  "version": "$version",
  "description": "$summary",
  "license": "$licence",
  "os": ["$system"],
  "cpu": ["$cpu"],
  "bin": {"lab": "$file"}
}
JSON
npm pack --silent --pack-destination "$out" "$work/npm" >&2
