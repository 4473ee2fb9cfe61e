# Buckets, tables and log groups, held to the lifecycle contract.
format: 1
providers: { aws: 6.46.0 }

cases:
  - name: bucket
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_s3_bucket" "it" {
        bucket = var.prefix
        tags   = { revision = var.revision }
      }
      output "id" { value = aws_s3_bucket.it.id }
    with:
      resource: aws_s3_bucket.it
      create: "s3:CreateBucket"
      read: "s3:HeadBucket"
      delete: "s3:DeleteBucket"
      delete_params: { Bucket: "{{ output.id }}" }
    known:
      concurrent-create: alias # In us-east-1, S3 lets an owner create its bucket again.

  - name: table
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_dynamodb_table" "it" {
        name         = var.prefix
        billing_mode = "PAY_PER_REQUEST"
        hash_key     = "id"
        tags         = { revision = var.revision }
        attribute {
          name = "id"
          type = "S"
        }
      }
      output "id" { value = aws_dynamodb_table.it.id }
    with:
      resource: aws_dynamodb_table.it
      create: "dynamodb:CreateTable"
      read: "dynamodb:DescribeTable"
      delete: "dynamodb:DeleteTable"
      delete_params: { TableName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: log-group
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_cloudwatch_log_group" "it" {
        name              = var.prefix
        retention_in_days = var.revision == 1 ? 1 : 3
      }
      output "id" { value = aws_cloudwatch_log_group.it.id }
    with:
      resource: aws_cloudwatch_log_group.it
      create: "logs:CreateLogGroup"
      read: "logs:DescribeLogGroups"
      delete: "logs:DeleteLogGroup"
      delete_params: { logGroupName: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.
      stale-read: expectation # The read that follows the create is not tried again.
