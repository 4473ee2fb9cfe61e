resource "aws_secretsmanager_secret" "it" {
  name                    = var.prefix
  description             = "Holds nothing"
  recovery_window_in_days = 0
}
