name: stackquake
description: Explores the resource types that a pull request touches, and fails on findings that the last release lacks

inputs:
  provider:
    description: The path of the provider's build, whose file is named terraform-provider-NAME
    required: true
  against:
    description: The version or the path of the build to compare with. The default is the repository's latest release
    default: ""
  since:
    description: The git revision that the change starts from
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  budget:
    description: How long to explore. Installing tools, and confirming and comparing the findings, come on top
    default: 4m
  targets:
    description: A file that defines the provider's server, for a provider that is not built in
    default: ""
  fail-if-inconclusive:
    description: Whether a run that tried too little fails the job. Otherwise it gives a warning
    default: "false"
  version:
    description: The tag of the stackquake release to download. The default is the tag that this action is used at
    default: ""

outputs:
  sarif:
    description: The path of the findings as SARIF, for github/codeql-action/upload-sarif
    value: ${{ runner.temp }}/stackquake.sarif

runs:
  using: composite
  steps:
    - name: Download stackquake
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
      run: |
        archive=stackquake-$(uname -m)-unknown-linux-gnu
        gh release download "$VERSION" --repo "$REPOSITORY" --pattern "$archive.tar.xz" --output - |
          tar --extract --xz --directory "$RUNNER_TEMP" --strip-components 1 "$archive/stackquake"

    - name: Find what to compare with
      id: base
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
        GH_TOKEN: ${{ github.token }}
        SINCE: ${{ inputs.since }}
      run: |
        git cat-file -e "$SINCE^{commit}" || git fetch --no-tags --depth 1 origin "$SINCE"
        if [[ -z $AGAINST ]]; then
          tag=$(gh release view --json tagName --jq .tagName)
          AGAINST=${tag#v}
        fi
        echo "against=$AGAINST" >> "$GITHUB_OUTPUT"

    - name: Restore the tools
      id: tools
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/stackquake
        key: stackquake-tools-${{ runner.arch }}-${{ steps.base.outputs.against }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: stackquake-tools-${{ runner.arch }}-${{ steps.base.outputs.against }}-

    # The interrupt after eight minutes leaves time to write the reports and to keep the tools within ten.
    - name: Explore the change
      id: explore
      shell: bash
      env:
        AGAINST: ${{ steps.base.outputs.against }}
        BUDGET: ${{ inputs.budget }}
        FAIL_IF_INCONCLUSIVE: ${{ inputs.fail-if-inconclusive }}
        PROVIDER: ${{ inputs.provider }}
        SINCE: ${{ inputs.since }}
        TARGETS: ${{ inputs.targets }}
      run: |
        name=${PROVIDER##*terraform-provider-}
        name=${name%%_v*}
        flags=(--since "$SINCE" --budget "$BUDGET" --provider "$name=$(realpath "$PROVIDER")" --against "$name=$AGAINST")
        flags+=(--out "$RUNNER_TEMP/stackquake-out" --sarif "$RUNNER_TEMP/stackquake.sarif" --markdown "$GITHUB_STEP_SUMMARY")
        if [[ -n $TARGETS ]]; then flags+=(--targets "$TARGETS"); fi
        if [[ -f stackquake-baseline.yaml ]]; then flags+=(--baseline stackquake-baseline.yaml); fi
        status=0
        timeout --foreground --preserve-status --signal INT --kill-after 1m 8m "$RUNNER_TEMP/stackquake" explore . "${flags[@]}" || status=$?
        size=$(du --summarize --block-size 100M ~/.cache/stackquake 2>/dev/null | cut -f 1) || true
        echo "cached=${size:-0}" >> "$GITHUB_OUTPUT"
        if [[ $status == 3 && $FAIL_IF_INCONCLUSIVE != true ]]; then
          echo "::warning::stackquake found nothing new, but tried too little to pass this change. The job's summary says what was not tried."
          exit 0
        fi
        exit "$status"

    # A change to the docs alone installs nothing, and an empty cache must not stand in for a full one.
    - name: Keep the tools, whatever was found
      if: always() && steps.tools.outputs.cache-matched-key == '' && steps.explore.outputs.cached > 1
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/stackquake
        key: ${{ steps.tools.outputs.cache-primary-key }}

    - name: Keep the reports
      if: always()
      uses: actions/upload-artifact@v6
      with:
        name: stackquake
        path: ${{ runner.temp }}/stackquake-out
        if-no-files-found: ignore
        overwrite: true
