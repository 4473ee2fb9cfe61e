# Explores the programs of the provider's own tests on the local sandbox, in shards, and merges what they find.
name: stackquake explore

on:
  schedule:
    - cron: "17 2 * * 6"
  workflow_dispatch:
    inputs:
      programs:
        description: A glob for the programs to take, as in iam/*
        type: string
        default: "*"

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
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v7
        with:
          name: stackquake-binaries
          path: built

      - name: Take up the last run on this commit
        uses: actions/cache@v5
        with:
          path: stackquake-out
          key: stackquake-explore-${{ github.sha }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stackquake-explore-${{ github.sha }}-${{ matrix.shard }}-

      - name: Explore
        env:
          PROGRAMS: ${{ inputs.programs || '*' }}
          SHARD: hash:${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x built/*
          # Findings and programs that cannot run are for the merged report to judge. Bad input is not.
          built/stackquake explore . --programs "$PROGRAMS" --partition "$SHARD" --budget 5h \
            --provider aws=built/terraform-provider-aws --out stackquake-out || [ $? != 2 ]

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
          status=0
          stackquake-binaries/stackquake report stackquake-shard-* --out merged --markdown summary.md || status=$?
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
          # Some of a provider's programs never run in the sandbox, so being inconclusive fails nothing.
          [ "$status" = 0 ] || [ "$status" = 3 ]

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: explored
          path: merged
          if-no-files-found: ignore
          overwrite: true
