resource "aws_backup_vault" "it" {
  name = var.prefix
  tags = { team = "storage" }
}
