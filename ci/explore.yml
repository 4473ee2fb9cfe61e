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

      - uses: actions/upload-artifact@v6
        with:
          name: stackquake-binaries
          path: built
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

      - name: Restore the tools
        id: tools
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-tools-${{ vars.STACKQUAKE_VERSION }}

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
          SHARD: cost:${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x built/*
          provider=$(echo built/terraform-provider-*)
          name=${provider#built/terraform-provider-}
          baseline=()
          if [ -f stackquake-baseline.yaml ]; then baseline=(--baseline stackquake-baseline.yaml); fi
          built/stackquake explore . --programs "$PROGRAMS" --partition "$SHARD" --budget 5h \
            --provider "$name=$provider" --out stackquake-out "${baseline[@]}"

      - name: Keep the tools, whatever was found
        if: always() && steps.tools.outcome == 'success' && steps.tools.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/stackquake
          key: ${{ steps.tools.outputs.cache-primary-key }}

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
