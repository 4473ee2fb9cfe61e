resource "aws_backup_vault" "main" {
  name = var.prefix
}

resource "aws_backup_plan" "it" {
  name = var.prefix
  rule {
    rule_name           = "nightly"
    target_vault_name   = aws_backup_vault.main.name
    schedule            = "cron(30 2 * * ? *)"
    recovery_point_tags = { team = "billing" }
    lifecycle {
      delete_after = 21
    }
  }
}
