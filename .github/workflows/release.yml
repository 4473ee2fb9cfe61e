# Builds stackquake for each platform of dist-workspace.toml, and attaches the archives to a release of the tag.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      matrix:
        # A binary needs the C library that it was built with or a newer one, so Linux is built on the older Ubuntu.
        include:
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
    env:
      RUSTUP_TOOLCHAIN: stable
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Install cargo-dist
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          version=$(sed -n 's/^cargo-dist-version = "\(.*\)"/\1/p' dist-workspace.toml)
          cargo install --locked cargo-dist --version "$version"

      - name: Build the archive
        run: dist build --artifacts local --target "$TARGET" --tag "$GITHUB_REF_NAME"

      - name: Reproduce the reported bugs with the archive's binary
        run: |
          tar -xJf "target/distrib/stackquake-$TARGET.tar.xz" -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/stackquake-$TARGET/stackquake" run suites/reported

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: target/distrib/stackquake-${{ matrix.target }}.tar.xz*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          path: archives

      - name: Publish the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md lists the changes and their upgrade steps." archives/*
