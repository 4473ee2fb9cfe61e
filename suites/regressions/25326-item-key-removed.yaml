# Fails with --provider aws=4.14.0, and passes with 4.23.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/25326
  terraform: { dir: programs/table-item }

cases:
  - name: key-removed
    <<: *report
    about: A key that is taken out of the item stays in the table, and the plan is empty.
    steps:
      - apply
      - apply:
          edit:
            resource: aws_dynamodb_table_item.shirt
            set: { item: 'jsonencode({ id = { S = "shirt" }, size = { S = "large" } })' }
          compare: true

  - name: control
    <<: *report
    about: A key that gets another value is changed.
    steps:
      - apply
      - apply:
          edit:
            resource: aws_dynamodb_table_item.shirt
            set: { item: 'jsonencode({ id = { S = "shirt" }, colour = { S = "blue" }, size = { S = "large" } })' }
          compare: true
