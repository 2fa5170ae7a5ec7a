name: tripline
description: Run prompt-injection cases, compare them with a branch, and upload the reports.

# Any other flag is set by its variable, such as TRIPLINE_REPEATS, in the `env` of the step that uses this action.
inputs:
  cases:
    description: The cases folder.
  model:
    description: A model such as `live` or openai:NAME, or several with commas between. Without one, each case uses its own, which is `obedient` by default.
  against:
    description: "A branch. What failed in the same way in the run of its newest commit does not block. Needs `actions: read`."
  record:
    description: A folder of recordings to reuse and add to.
  shard:
    description: K/N, to run one part of the cases.
  merge:
    description: Join the shards of this workflow run, in place of running cases.
    default: "false"
  artifact:
    description: The name that the reports are uploaded under, and that `against` looks for.
    default: tripline
  out:
    description: The folder that gets the reports.
    default: target/tripline
  working-directory:
    description: Where the command starts.
    default: .
  command:
    description: What runs the cases. It is split at spaces, and no shell reads it.
    default: tripline run
  install:
    description: Put tripline on PATH. It is the binary of the release that the action is pinned to, or else built from the action's source.
    default: "true"
  token:
    description: Downloads the release, and the run that `against` names.
    default: ${{ github.token }}

outputs:
  reports:
    description: The absolute path of the folder with junit.xml, run.json, report.html and report.sarif.
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.install == 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" locate
      env:
        GH_TOKEN: ${{ inputs.token }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}

    - id: built
      if: steps.source.outputs.key != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.source.outputs.root }}
        key: ${{ steps.source.outputs.key }}

    - if: steps.source.outputs.key != '' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" build

    # Saved now, since the usual save at the end of the job is skipped when a case fails.
    - if: steps.source.outputs.key != '' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.source.outputs.root }}
        key: ${{ steps.source.outputs.key }}

    # A step of its own, so that the app under test never gets the token.
    - id: earlier
      if: inputs.against != ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" fetch
      env:
        GH_TOKEN: ${{ inputs.token }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}

    - if: inputs.merge == 'true'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.artifact }}-shard-*
        path: ${{ runner.temp }}/${{ inputs.artifact }}-shards

    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec bash "$GITHUB_ACTION_PATH/action.sh" run
      env:
        EARLIER_RUN: ${{ steps.earlier.outputs.run }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_RECORD: ${{ inputs.record }}
        INPUT_SHARD: ${{ inputs.shard }}

    - if: always() && steps.run.outputs.reports != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
        overwrite: true
