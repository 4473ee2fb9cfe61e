# Explores the programs of the provider's own tests on the local sandbox, in shards, and merges what they find.
# Fails on any finding or gap that stackquake-baseline.yaml does not accept, and on a shard that dies.
name: stackquake explore

on:
  schedule:
    - cron: "17 2 * * 6"
  workflow_dispatch:
    inputs:
      programs:
        description: A glob for the programs to take, as in iam/*
        type: string
        default: "*_basic"

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Build the provider and stackquake
        env:
          STACKQUAKE_GIT: ${{ vars.STACKQUAKE_GIT }}
          RUSTUP_TOOLCHAIN: stable
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo install --locked --root built --git "${STACKQUAKE_GIT:?set this repository variable}" stackquake
          go build -trimpath -o built/bin/terraform-provider-aws .

      - uses: actions/upload-artifact@v6
        with:
          name: stackquake-binaries
          path: built/bin
          overwrite: true

  explore:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v7
        with:
          name: stackquake-binaries
          path: built

      - name: Take up the last run on this commit
        id: earlier
        uses: actions/cache/restore@v5
        with:
          path: stackquake-out
          key: stackquake-explore-${{ github.sha }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stackquake-explore-${{ github.sha }}-${{ matrix.shard }}-

      - name: Explore
        env:
          PROGRAMS: ${{ inputs.programs || '*_basic' }}
          SHARD: hash:${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x built/*
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake explore . --programs "$PROGRAMS" --partition "$SHARD" --budget 5h \
            --provider aws=built/terraform-provider-aws --out stackquake-out "${baseline[@]}"

      - name: Keep this run for the next, however it ended
        if: always()
        uses: actions/cache/save@v5
        with:
          path: stackquake-out
          key: ${{ steps.earlier.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-shard-${{ matrix.shard }}
          path: stackquake-out
          overwrite: true

  merge:
    needs: [build, explore]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: stackquake-*

      - name: Merge the shards
        run: |
          chmod +x stackquake-binaries/stackquake
          stackquake-binaries/stackquake report stackquake-shard-* --out merged --markdown "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: explored
          path: merged
          if-no-files-found: ignore
          overwrite: true
