# Keys, secrets and parameters, held to the lifecycle contract.
format: 1
providers: { aws: 6.46.0 }

cases:
  - name: key
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_kms_key" "it" {
        description = "${var.prefix} revision ${var.revision}"
      }
      output "id" { value = aws_kms_key.it.id }
    with:
      resource: aws_kms_key.it
      create: "kms:CreateKey"
      read: "kms:DescribeKey"
      delete: "kms:ScheduleKeyDeletion"
      delete_params: { KeyId: "{{ output.id }}", PendingWindowInDays: 7 }
    known:
      lost-answer: orphan # The call takes no token, so the retry makes a second object.

  - name: secret
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_secretsmanager_secret" "it" {
        name                    = var.prefix
        description             = "revision ${var.revision}"
        recovery_window_in_days = 0
      }
      output "id" { value = aws_secretsmanager_secret.it.id }
    with:
      resource: aws_secretsmanager_secret.it
      create: "secretsmanager:CreateSecret"
      read: "secretsmanager:DescribeSecret"
      delete: "secretsmanager:DeleteSecret"
      delete_params: { SecretId: "{{ output.id }}", ForceDeleteWithoutRecovery: true }

  - name: parameter
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "aws_ssm_parameter" "it" {
        name  = var.prefix
        type  = "String"
        value = "revision ${var.revision}"
      }
      output "id" { value = aws_ssm_parameter.it.id }
    with:
      resource: aws_ssm_parameter.it
      create: "ssm:PutParameter"
      read: "ssm:GetParameter"
      delete: "ssm:DeleteParameter"
      delete_params: { Name: "{{ output.id }}" }
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.
      stale-read: expectation # The read that follows the create is not tried again.
