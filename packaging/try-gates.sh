#!/usr/bin/env bash
# Demands that the pre-commit hooks and the Action's step pass a sound project, and fail a dead guard and a stale rule.
# Usage: packaging/try-gates.sh CHECKOUT ARCHIVE   (with lab and pre-commit on PATH)
set -euo pipefail

work=$(mktemp -d)
export HOME=$work LAB_HOME=$work/lab CLAUDE_CONFIG_DIR=$work/claude
trap 'lab daemon stop; cd /; rm -rf "$work"' EXIT
git config --global user.name Test
git config --global user.email test@example.com

git init -q "$work/hooks"
cp "$1/.pre-commit-hooks.yaml" "$work/hooks"
git -C "$work/hooks" add . && git -C "$work/hooks" commit -qm Hooks

cp -r "$1/examples/harness" "$work/project"
cd "$work/project"
git init -q
echo "height = 3" >walls.txt
cat >.pre-commit-config.yaml <<YAML
repos:
  - repo: $work/hooks
    rev: $(git -C "$work/hooks" rev-parse HEAD)
    hooks: [{id: lab-selftest}, {id: lab-check}]
YAML
git add . && git commit -qm Start
git update-ref refs/remotes/origin/main HEAD
lab checkpoint constraint "Walls are three metres high" --file walls.txt:1-1
pre-commit install

export RUNNER_TEMP=$work GITHUB_PATH=$work/path GITHUB_STEP_SUMMARY=$work/summary GITHUB_BASE_REF=main
export SELFTEST=true CHECK=true ARCHIVE=$2
action=$1/packaging/action.sh

both_refuse() {
  git commit -am Refused >"$work/commit" 2>&1 && exit 1
  bash "$action" >"$work/action" 2>&1 && exit 1
  grep "$1" "$work/commit"
  grep "$1" "$work/action"
  git checkout -q HEAD .
}

git commit --allow-empty -m Sound
bash "$action"
echo "height = 4" >walls.txt
both_refuse "three metres"
sed -i 's/exit 2/exit 1/' .claude/hooks/no-rm.sh
both_refuse "NO-MUERDE h-destructive-command"
