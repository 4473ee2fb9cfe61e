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

      # The largest providers do not build in the disk space that a hosted runner starts with.
      - name: Make room
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /usr/local/.ghcup /opt/hostedtoolcache/CodeQL

      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Build the provider
        run: |
          module=$(go list -m)
          name=${module##*terraform-provider-}
          go build -trimpath -o "built/terraform-provider-${name%%/*}" .

      - name: Download stackquake
        env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: ${{ vars.STACKQUAKE_REPOSITORY }}
          VERSION: ${{ vars.STACKQUAKE_VERSION }}
        run: |
          archive=stackquake-x86_64-unknown-linux-gnu
          gh release download "${VERSION:?set the variable STACKQUAKE_VERSION}" --pattern "$archive.tar.xz" --output - \
            --repo "${REPOSITORY:?set the variable STACKQUAKE_REPOSITORY}" |
            tar --extract --xz --directory built --strip-components 1 "$archive/stackquake"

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
          path: built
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

      - name: Restore the tools
        id: tools
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-gate-${{ vars.STACKQUAKE_VERSION }}-${{ needs.build.outputs.last }}-${{ hashFiles('suites/**') }}

      - name: Run the suites
        env:
          LAST: ${{ needs.build.outputs.last }}
        run: |
          chmod +x built/*
          provider=$(echo built/terraform-provider-*)
          name=${provider#built/terraform-provider-}
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake run suites --provider "$name=$provider" --against "$name=$LAST" \
            --out stackquake-out --junit stackquake-out/junit.xml --markdown "$GITHUB_STEP_SUMMARY" "${baseline[@]}"

      - name: Keep the tools, whatever was found
        if: always() && steps.tools.outcome == 'success' && steps.tools.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/stackquake
          key: ${{ steps.tools.outputs.cache-primary-key }}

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

      - name: Restore the tools
        id: tools
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-tools-${{ vars.STACKQUAKE_VERSION }}-${{ needs.build.outputs.last }}

      - name: Explore
        env:
          LAST: ${{ needs.build.outputs.last }}
          FROM: ${{ inputs.from || needs.build.outputs.last }}
          PROGRAMS: ${{ inputs.programs }}
          SHARD: hash:${{ matrix.shard }}/${{ strategy.job-total }}
          BUDGET: ${{ inputs.budget }}
        run: |
          chmod +x built/*
          provider=$(echo built/terraform-provider-*)
          name=${provider#built/terraform-provider-}
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake explore . --programs "$PROGRAMS" --partition "$SHARD" --budget "$BUDGET" \
            --provider "$name=$provider" --against "$name=$LAST" --from "$name=$FROM" \
            --out stackquake-out --markdown "$GITHUB_STEP_SUMMARY" "${baseline[@]}"

      - name: Keep the tools, whatever was found
        if: always() && steps.tools.outcome == 'success' && steps.tools.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/stackquake
          key: ${{ steps.tools.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-gate-shard-${{ matrix.shard }}
          path: stackquake-out
          if-no-files-found: ignore
          overwrite: true
