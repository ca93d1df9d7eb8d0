#!/usr/bin/env bash
# Demands that an installed `lab` does the main job away from the checkout, with a home of its own.
# Usage: packaging/try-install.sh PATH_TO_LAB
set -euo pipefail

PATH=$(cd "$(dirname "$1")" && pwd):$PATH
work=$(mktemp -d)
export HOME=$work LAB_HOME=$work/lab CLAUDE_CONFIG_DIR=$work/claude
trap 'lab daemon stop; cd /; rm -rf "$work"' EXIT
mkdir "$work/project"
cd "$work/project"

echo '{"scripts": {"test": "node --test"}}' >package.json
lab init
lab selftest
test "$(lab selftest --json | grep -c '"verdict": "MUERDE"')" -ge 14
lab setup claude
lab doctor
lab checkpoint decision "Installed"
lab comprehension | grep Installed
