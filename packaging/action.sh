#!/usr/bin/env bash
# The one step of action.yml: puts `lab` on PATH, and runs both checks even if the first fails.
set -euo pipefail

folder=$(mktemp -d "$RUNNER_TEMP/lab.XXXXXX")
if [ -z "$ARCHIVE" ]; then
  case $RUNNER_ARCH in ARM64) cpu=aarch64 ;; *) cpu=x86_64 ;; esac
  case $RUNNER_OS in Windows) system=windows ;; macOS) system=darwin ;; *) system=linux ;; esac
  ARCHIVE=$folder/lab.tar.gz
  gh release download "$TAG" --repo "$RELEASES" --pattern "lab-*-$cpu-*$system*.tar.gz" --output "$ARCHIVE"
fi
tar -xz --strip-components=1 -C "$folder" <"$ARCHIVE"
echo "$folder" >>"$GITHUB_PATH"
PATH=$(cd "$folder" && pwd):$PATH
# The project's hooks have no use for it.
unset GH_TOKEN

status=0
if [ "$SELFTEST" = true ]; then
  lab selftest --no-daemon --trusted || status=$?
fi
if [ "$CHECK" = true ] && [ -n "${GITHUB_BASE_REF:-}" ]; then
  lab check --base "origin/$GITHUB_BASE_REF" --markdown | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
fi
exit "$status"
