# Runs suites/, or some of the provider's own tests, on the default branch's provider against the sandbox account, and sweeps whatever happens.
name: stackquake nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

# One run at a time in the account. A cancelled run would have to be swept, so the next one waits.
concurrency:
  group: stackquake-sandbox
  cancel-in-progress: false

defaults:
  run:
    shell: bash

env:
  ACCOUNT: ${{ vars.STACKQUAKE_ACCOUNT }}
  # The role's `regions`, separated by spaces.
  REGIONS: ${{ vars.STACKQUAKE_REGIONS || 'us-east-1' }}
  # The same for every attempt, so that a rerun also sweeps what an earlier attempt left.
  RUN_TAG: github-${{ github.run_id }}

jobs:
  # A job of its own, so that no build script can get a token for the account.
  build:
    if: vars.STACKQUAKE_ROLE != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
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
          name: provider
          path: built/terraform-provider-*
          retention-days: 1
          overwrite: true

      - uses: actions/upload-artifact@v6
        with:
          name: stackquake
          path: built/stackquake
          retention-days: 7
          overwrite: true

  run:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 230
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v7
        with:
          name: provider
          path: built

      - uses: actions/download-artifact@v7
        with:
          name: stackquake
          path: ${{ runner.temp }}

      - name: Install the binaries
        run: |
          chmod +x built/*
          sudo install "$RUNNER_TEMP/stackquake" /usr/local/bin

      - name: Restore the tools
        id: tools
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/stackquake
          key: stackquake-nightly-${{ vars.STACKQUAKE_VERSION }}-${{ matrix.shard }}-${{ hashFiles('suites/**') }}

      # These keys are not renewed, so they outlast the job.
      - uses: aws-actions/configure-aws-credentials@v6
        id: login
        with:
          role-to-assume: ${{ vars.STACKQUAKE_ROLE }}
          role-session-name: stackquake-${{ github.run_id }}-${{ matrix.shard }}
          role-duration-seconds: 14400
          aws-region: us-east-1

      - name: Run this shard
        # Short of the job's limit, to leave time for the sweep.
        timeout-minutes: 180
        env:
          SHARDS: ${{ strategy.job-total }}
          TESTS: ${{ vars.STACKQUAKE_TESTS }}
        # With `exec`, the interrupt of a cancelled step reaches stackquake and not the shell.
        run: |
          provider=$(echo built/terraform-provider-*)
          name=${provider#built/terraform-provider-}
          cases=(suites)
          if [[ -n $TESTS ]]; then cases=(. "--filter=$TESTS"); fi
          exec stackquake run "${cases[@]}" --cloud aws --allow-account "$ACCOUNT" --run-tag "$RUN_TAG" \
            --provider "$name=$provider" --partition "hash:$SHARD/$SHARDS" \
            --out "stackquake-out/shard-$SHARD"

      - name: Sweep by this runner's journal
        if: always() && steps.login.outcome == 'success'
        timeout-minutes: 30
        run: stackquake sweep --allow-account "$ACCOUNT" --yes

      - name: Keep the tools, whatever was found
        if: always() && steps.tools.outcome == 'success' && steps.tools.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/stackquake
          key: ${{ steps.tools.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: stackquake-out
          if-no-files-found: ignore
          overwrite: true

  report:
    needs: [build, run]
    if: always() && needs.build.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: stackquake

      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards

      - name: Merge the shards
        run: |
          chmod +x stackquake
          ./stackquake report shards/shard-* --out merged --junit junit.xml --markdown summary.md

      - name: Write the summary
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: stackquake-nightly
          path: |
            merged
            junit.xml
          if-no-files-found: ignore
          overwrite: true

  # For a runner that was lost with its journal.
  sweep:
    needs: [build, run]
    if: always() && needs.build.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: stackquake

      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.STACKQUAKE_ROLE }}
          role-session-name: stackquake-${{ github.run_id }}-sweep
          aws-region: us-east-1

      - name: Sweep by the run's tag
        run: |
          chmod +x stackquake
          status=0
          for region in $REGIONS; do
            ./stackquake sweep --allow-account "$ACCOUNT" --tag "$RUN_TAG" --region "$region" --yes || status=$?
          done
          exit "$status"
