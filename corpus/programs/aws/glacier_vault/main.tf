resource "aws_glacier_vault" "it" {
  name = var.prefix
}
