# A tag such as v0.1.0 makes a draft release with an archive, a wheel and an npm package for each platform.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: pipx install uv
      - name: Build the archive and the packages, and try it
        run: |
          tar -xzf "$(packaging/archive.sh)" -C dist
          lab=$(echo dist/lab-*/lab*)
          test "v$("$lab" --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
          packaging/try-install.sh "$lab"
          packaging/packages.sh "$lab" dist
      - if: runner.os == 'Windows'
        run: cargo test --locked --release --test windows
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: |
            dist/*.tar.gz
            dist/*.whl
            dist/*.tgz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz *.whl *.tgz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --notes "See CHANGELOG.md." -- *
