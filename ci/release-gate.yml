# Builds the provider, runs suites/ and explores the programs of its tests, on the local sandbox.
# Fails on findings that the last release lacks.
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

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Build the provider
        run: go build -o terraform-provider-aws .

      - name: Install stackquake
        env:
          STACKQUAKE_GIT: ${{ vars.STACKQUAKE_GIT }}
          RUSTUP_TOOLCHAIN: stable
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo install --locked --git "${STACKQUAKE_GIT:?set this repository variable}" stackquake

      - name: Find the last release
        id: last
        env:
          AGAINST: ${{ inputs.against }}
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=${AGAINST:-$(gh release view --json tagName --jq .tagName)}
          echo "version=${tag#v}" >> "$GITHUB_OUTPUT"

      - uses: actions/cache@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-gate-${{ runner.arch }}-${{ steps.last.outputs.version }}-${{ hashFiles('suites/**') }}

      - name: Run the suites
        env:
          LAST: ${{ steps.last.outputs.version }}
        run: |
          stackquake run suites --provider aws=./terraform-provider-aws --against "aws=$LAST" \
            --out stackquake-out --junit stackquake-out/junit.xml

      - name: Explore
        if: ${{ !cancelled() && steps.last.outcome == 'success' }}
        env:
          LAST: ${{ steps.last.outputs.version }}
          FROM: ${{ inputs.from || steps.last.outputs.version }}
          PROGRAMS: ${{ inputs.programs }}
        run: |
          # Exit code 3 says only that the sandbox could not run some programs, and the summary lists those.
          stackquake explore . --programs "$PROGRAMS" --budget 90m --provider aws=./terraform-provider-aws \
            --against "aws=$LAST" --from "aws=$FROM" --out stackquake-explore --markdown explore.md || code=$?
          cat explore.md >> "$GITHUB_STEP_SUMMARY"
          [[ ${code:-0} == [03] ]]

      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('stackquake-out/results.json') != '' }}
        run: |
          # Its exit code repeats the run's, which has decided the job.
          stackquake report stackquake-out --markdown stackquake-out/summary.md || true
          cat stackquake-out/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-gate
          path: |
            stackquake-out
            stackquake-explore
          if-no-files-found: ignore
          overwrite: true
