resource "aws_vpclattice_service" "it" {
  name      = var.prefix
  auth_type = "AWS_IAM"
  tags      = { team = "rentals" }
}
