# The test suite on real Windows, from both PowerShells, and on macOS. `.ci/run` covers Linux.
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, powershell: powershell }
          - { os: windows-latest, powershell: pwsh }
          - { os: macos-latest, powershell: pwsh }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      LAB_TEST_PWSH: ${{ matrix.powershell }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: cargo test --locked --no-fail-fast
      - name: The PowerShell module, the runner, and a whole batch
        if: ${{ !cancelled() }}
        run: cargo test --locked --no-fail-fast --test daemon --test tasks -- --ignored 'powershell::' 'runner::' 'day::'
      - name: Harnesses and hosts on Windows
        if: ${{ !cancelled() && runner.os == 'Windows' }}
        run: |
          for project in runner/Lab.Runner.Console examples/dotnet; do
            dotnet build "$project" -o "$RUNNER_TEMP/$(basename "$project")"
          done
          # These machines have no account with fewer rights.
          LAB_TEST_BUILT=$RUNNER_TEMP cargo test --locked --no-fail-fast --test windows -- --ignored --skip administrator
