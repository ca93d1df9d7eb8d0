# shellcheck shell=bash
# Lints all the code and its tests as Windows compiles them, and runs lab.exe under Wine.

. .ci/tools.sh
. .ci/wine.sh
built=$(mktemp -d)
trap 'wineserver -k || true; rm -rf "$built"' EXIT

windows_cargo clippy --workspace --all-targets -- -D warnings

# Under Wine 8, .NET 10 crashes when it frees generated code, in any program, so the host generates none.
for project in runner/Lab.Runner.Console examples/dotnet; do
  dotnet build "$project" --nologo -v:q --disable-build-servers -p:RunAnalyzers=false -p:DynamicCodeSupport=false \
    --artifacts-path "$built" -o "$built/$(basename "$project")"
done
LAB_TEST_BUILT=Z:$built windows_cargo test --test windows -- --include-ignored
