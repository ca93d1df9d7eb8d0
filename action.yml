name: Lab
description: Fail when an agent's guardrail is dead, or when a change makes a recorded constraint stale
inputs:
  selftest:
    description: Run `lab selftest`
    default: "true"
  check:
    description: Run `lab check` on a pull request. It needs `fetch-depth` 0 in the checkout.
    default: "true"
  archive:
    description: A release archive on the runner. The default is that of this action's own release.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh"
      env:
        SELFTEST: ${{ inputs.selftest }}
        CHECK: ${{ inputs.check }}
        ARCHIVE: ${{ inputs.archive }}
        RELEASES: ${{ github.action_repository }}
        TAG: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
