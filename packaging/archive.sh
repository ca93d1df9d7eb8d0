#!/usr/bin/env bash
# Builds the release archive for this machine's platform, and prints its path.
# Usage: packaging/archive.sh [FOLDER]   (the default is dist/)
set -euo pipefail

top=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$top/dist}"
out=$(cd "${1:-$top/dist}" && pwd)
cd "$top"

cargo build --release --locked >&2
lab=${CARGO_TARGET_DIR:-target}/release/lab
[ -e "$lab.exe" ] && lab=$lab.exe
name=$("$lab" --version | tr ' ' -)-$(rustc --print host-tuple)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/$name/completions"
cp "$lab" "$work/$name"
git ls-files README.md CHANGELOG.md 'LICENSE-*' docs examples runner packaging/powershell |
  tar -cf - -T - | tar -xf - -C "$work/$name"
for pair in bash:lab.bash zsh:_lab fish:lab.fish powershell:lab.ps1; do
  "$lab" completions "${pair%:*}" >"$work/$name/completions/${pair#*:}"
done

tar -czf "$out/$name.tar.gz" -C "$work" "$name"
echo "$out/$name.tar.gz"
