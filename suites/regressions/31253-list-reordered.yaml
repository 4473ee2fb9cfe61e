# Fails with --provider aws=4.66.1, and passes with 4.67.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/31253
  terraform: { dir: programs/oidc-provider }

cases:
  - name: list-reordered
    <<: *report
    about: Client ids that come back in another order force a replacement.
    steps:
      - apply
      - plan:
          faults: [{ call: "iam:GetOpenIDConnectProvider", do: reorder, at: ClientIDList, times: all }]
          expect: stable

  - name: control
    <<: *report
    about: In the order in which they were sent, they are stable.
    steps:
      - apply
      - plan: { expect: stable }
