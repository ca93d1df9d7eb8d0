# shellcheck shell=bash
# Each way to install gives a `lab` that works, and the workflows are sound.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tar -xzf "$(packaging/archive.sh "$work")" -C "$work"
packaging/try-install.sh "$work"/lab-*/lab

cargo install --locked --path . --root "$work/path"
packaging/try-install.sh "$work/path/bin/lab"

"$LAB_TEST_ACTIONLINT" .github/workflows/*.yml
