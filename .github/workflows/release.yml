# A tag such as v0.2.0 builds the binaries, wheels and npm packages, and attaches them to a draft release.
# Started by hand, it only builds. It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl, npm: linux-x64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, npm: linux-arm64 }
          - { os: macos-15, target: aarch64-apple-darwin, npm: darwin-arm64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, npm: darwin-x64 }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, npm: win32-x64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/tripline${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo CC=musl-gcc >>"$GITHUB_ENV"
      - run: rustup target add "$TARGET"
      - name: Build the binary and its wheel
        working-directory: packages/python
        env:
          CARGO_PROFILE_RELEASE_OPT_LEVEL: 3
          CARGO_PROFILE_RELEASE_LTO: thin
        run: |
          # The Linux binary is static, so one wheel serves glibc and musl.
          if [[ $RUNNER_OS == Linux ]]; then tags=(--compatibility manylinux_2_17 musllinux_1_1); fi
          pipx run --spec "$(grep ^maturin ../../.ci/requirements.txt)" maturin build --release --locked --target "$TARGET" --out ../../dist "${tags[@]}"
      - name: Run the cases
        run: '"$BINARY" run'
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "tripline ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          name=tripline-$TARGET
          mkdir "$name"
          cp "$BINARY" README.md LICENSE-* "$name"
          if [[ $RUNNER_OS == Windows ]]; then 7z a "dist/$name.zip" "$name"; else tar czf "dist/$name.tar.gz" "$name"; fi
          packages/npm/pack dist "$BINARY" ${{ matrix.npm }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum tripline[-_]* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes tripline[-_]* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
