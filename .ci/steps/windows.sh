# shellcheck shell=bash
# Lints the code that only Windows compiles, and runs lab.exe under Wine.

. .ci/tools.sh
. .ci/wine.sh
built=$(mktemp -d)
trap 'wineserver -k || true; rm -rf "$built"' EXIT

windows_cargo clippy --workspace --exclude lab-testkit -- -D warnings

# Under Wine 8, .NET 10 crashes when it frees generated code, in any program, so the host generates none.
for project in runner/Lab.Runner.Console examples/dotnet; do
  dotnet build "$project" --nologo -v:q --disable-build-servers -p:RunAnalyzers=false -p:DynamicCodeSupport=false \
    --artifacts-path "$built" -o "$built/$(basename "$project")"
done
LAB_TEST_BUILT=Z:$built windows_cargo test --test windows -- --include-ignored
