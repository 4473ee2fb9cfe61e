resource "aws_eip" "it" {
  domain = "vpc"
  tags   = { Name = var.prefix, team = "payments" }
}
