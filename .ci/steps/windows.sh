# shellcheck shell=bash
# Lints the code that only Windows compiles, and runs lab.exe under Wine.

. .ci/tools.sh
. .ci/wine.sh
trap 'wineserver -k || true' EXIT

windows_cargo clippy --workspace --exclude lab-testkit -- -D warnings
windows_cargo test --test windows
