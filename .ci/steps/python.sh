# shellcheck shell=bash
# Lints and type-checks the benchmarks and the other Python scripts.

mapfile -t scripts < <(git ls-files '*.py')
"$LAB_TEST_UV" tool run -q ruff@0.17.8 check --no-cache --line-length 120 --select E,F,W,I,B,UP,SIM "${scripts[@]}"
"$LAB_TEST_UV" tool run -q ruff@0.17.8 format --no-cache --line-length 120 --check "${scripts[@]}"
"$LAB_TEST_UV" tool run -q mypy@2.5.0 --strict --cache-dir /dev/null "${scripts[@]}"
