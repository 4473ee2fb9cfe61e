# Fails with --provider aws=6.26.0, and passes with 6.30.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/45985
  terraform: { dir: programs/zone }

cases:
  - name: destroy-without-refresh
    <<: *report
    about: A destroy that trusts the state fails on a zone that is already gone.
    steps:
      - apply
      - cloud: &delete { call: "route53:DeleteHostedZone", params: { Id: "{{ state.aws_route53_zone.main.id }}" } }
      - destroy: { refresh: false }

  - name: control
    <<: *report
    about: With a refresh, the zone is dropped from state first.
    steps:
      - apply
      - cloud: *delete
      - destroy
