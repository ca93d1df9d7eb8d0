# shellcheck shell=bash
# The C# code passes its analysers and its formatter, and the generated lists match their sources.
# With LAB_UPDATE=1 it writes the lists.

work=$(mktemp -d)
lab=${CARGO_TARGET_DIR:-target}/debug/lab
export LAB_HOME=$work/home
trap '"$lab" daemon stop >/dev/null; rm -rf "$work"' EXIT

build() { dotnet build --nologo -v:q --disable-build-servers -warnaserror -p:RunAnalyzers=true "$@"; }

# matches FILE: demands that standard input is what FILE holds.
matches() { if [ -n "${LAB_UPDATE:-}" ]; then cat >"$1"; else diff -u "$1" -; fi; }

build runner/Lab.Runner.Console
build examples/dotnet -p:AnalysisMode=Recommended
for folder in runner examples/dotnet examples/suite/api; do
  dotnet format whitespace "$folder" --folder --verify-no-changes --exclude '**/obj/**'
done

# Revit 2025 and 2026 run on .NET 8, whose SDK cannot share build folders with 10's.
DOTNET_ROOT=$LAB_TEST_DOTNET8 PATH=$LAB_TEST_DOTNET8:$PATH \
  build runner/Lab.Runner -p:LabFramework=net8.0 --artifacts-path "$work/net8"

for version in 1 2; do
  build runner/Example.Cad -p:ApiVersion=$version --artifacts-path "$work/$version"
  "$lab" api inventory "$work/$version/bin/Example.Cad/debug/Example.Cad.dll" |
    matches examples/dotnet/api-surface-$version.tsv
done

"$lab" api inventory "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll |
  awk -F'\t' 'NR > 1 && $4 == "" && $3 !~ /\./ { sub(/<.*/, "", $3); print $3 }' |
  LC_ALL=C sort -u | xargs -n 12 | matches stacks/src/dotnet/base_library.txt
