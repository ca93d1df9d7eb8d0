#!/usr/bin/env bash
# Kills the daemon at random moments under 16 writers, and demands that no acknowledged write is lost or doubled.
# Usage: benchmarks/soak.sh [ROUNDS]
set -euo pipefail
cd "$(dirname "$0")/.."
LAB_SOAK_ROUNDS=${1:-200} cargo test --test daemon no_acknowledged_write -- --nocapture
