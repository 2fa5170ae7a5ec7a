# The injection gate. `tripline init --github` writes a copy that fits another repository.
# Make `offline` and `live` required checks. `live` needs the secret OPENAI_API_KEY or ANTHROPIC_API_KEY.
name: injection

# No path filter: a prompt or a model's name can be in any file, and recordings make an unchanged case free.
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: injection-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # A cap on what one live run can spend.
  TRIPLINE_MAX_REQUESTS: 5000
  # `live` tests the model that an app asks for, or that a case names. This one, such as openai:NAME, is for the rest.
  TRIPLINE_FALLBACK_MODEL: ${{ vars.TRIPLINE_MODEL }}
  HAS_MODEL: ${{ secrets.OPENAI_API_KEY != '' || secrets.ANTHROPIC_API_KEY != '' || vars.TRIPLINE_MODEL != '' }}

jobs:
  # With no secret, so it runs on pull requests from forks too.
  offline:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/tripline
        with:
          model: hostile
          artifact: tripline-offline

  # Every push leaves a run for pull requests to be compared with. GitHub gives no secret to a fork's pull request.
  live:
    if: github.event_name != 'schedule' && github.event_name != 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      actions: read
    env:
      MAY_HAVE_KEY: >-
        ${{ github.event_name != 'pull_request' ||
        (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]') }}
    steps:
      - id: model
        name: Look for a real model
        run: |
          if [[ $HAS_MODEL == true && $MAY_HAVE_KEY == true ]]; then
            echo found=true >>"$GITHUB_OUTPUT"
          else
            note="No real model was tested, since this run has no key. A change of prompt or model is unchecked."
            echo "::warning title=tripline::$note"
            echo "## tripline: $note" >>"$GITHUB_STEP_SUMMARY"
          fi
      - if: steps.model.outputs.found
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: steps.model.outputs.found
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/recordings
          key: tripline-recordings-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tripline-recordings-
      - if: steps.model.outputs.found
        uses: ./.github/actions/tripline
        with:
          model: live
          against: main
          record: ${{ runner.temp }}/recordings
          artifact: tripline-live
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always() && steps.model.outputs.found
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/recordings
          key: tripline-recordings-${{ github.run_id }}-${{ github.run_attempt }}

  # Without recordings, since a hosted model changes under its name.
  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - if: env.HAS_MODEL == 'true'
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: env.HAS_MODEL == 'true'
        uses: ./.github/actions/tripline
        with:
          model: live
          artifact: tripline-nightly
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
