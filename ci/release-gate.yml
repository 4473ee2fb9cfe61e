# Builds the provider, runs suites/ and explores the programs of its tests, on the local sandbox.
# Fails on findings that the last release lacks, and on any run that is inconclusive. A repository may accept some of
# either in stackquake-baseline.yaml.
name: stackquake release gate

on:
  workflow_call:
    inputs:
      against:
        description: The version to compare with, if not the latest release
        type: string
        default: ""
      from:
        description: The version that upgrades start from, if not the one to compare with
        type: string
        default: ""
      programs:
        description: A glob of the test programs to explore
        type: string
        default: "*_basic"
      shards:
        description: The shards of the exploration, as a list. Each must get a program
        type: string
        default: "[1, 2, 3, 4, 5, 6, 7, 8]"
      budget:
        description: How long each shard may spend on the new build
        type: string
        default: 4h
  workflow_dispatch:
    inputs:
      against:
        description: The version to compare with, if not the latest release
        type: string
        default: ""
      from:
        description: The version that upgrades start from, if not the one to compare with
        type: string
        default: ""
      programs:
        description: A glob of the test programs to explore
        type: string
        default: "*_basic"
      shards:
        description: The shards of the exploration, as a list. Each must get a program
        type: string
        default: "[1, 2, 3, 4, 5, 6, 7, 8]"
      budget:
        description: How long each shard may spend on the new build
        type: string
        default: 4h

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    outputs:
      last: ${{ steps.last.outputs.version }}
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

      - name: Find the last release
        id: last
        env:
          AGAINST: ${{ inputs.against }}
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=${AGAINST:-$(gh release view --json tagName --jq .tagName)}
          echo "version=${tag#v}" >> "$GITHUB_OUTPUT"

      - uses: actions/upload-artifact@v6
        with:
          name: stackquake-gate-binaries
          path: built/bin
          overwrite: true

  suites:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v7
        with:
          name: stackquake-gate-binaries
          path: built

      - uses: actions/cache@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-gate-${{ runner.arch }}-${{ needs.build.outputs.last }}-${{ hashFiles('suites/**') }}

      - name: Run the suites
        env:
          LAST: ${{ needs.build.outputs.last }}
        run: |
          chmod +x built/*
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake run suites --provider aws=built/terraform-provider-aws --against "aws=$LAST" \
            --out stackquake-out --junit stackquake-out/junit.xml --markdown "$GITHUB_STEP_SUMMARY" "${baseline[@]}"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-gate-suites
          path: stackquake-out
          if-no-files-found: ignore
          overwrite: true

  explore:
    needs: build
    runs-on: ubuntu-24.04
    # The runs on the last release come on top of the budget.
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v7
        with:
          name: stackquake-gate-binaries
          path: built

      - name: Explore
        env:
          LAST: ${{ needs.build.outputs.last }}
          FROM: ${{ inputs.from || needs.build.outputs.last }}
          PROGRAMS: ${{ inputs.programs }}
          SHARD: hash:${{ matrix.shard }}/${{ strategy.job-total }}
          BUDGET: ${{ inputs.budget }}
        run: |
          chmod +x built/*
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake explore . --programs "$PROGRAMS" --partition "$SHARD" --budget "$BUDGET" \
            --provider aws=built/terraform-provider-aws --against "aws=$LAST" --from "aws=$FROM" \
            --out stackquake-out --markdown "$GITHUB_STEP_SUMMARY" "${baseline[@]}"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-gate-shard-${{ matrix.shard }}
          path: stackquake-out
          if-no-files-found: ignore
          overwrite: true
