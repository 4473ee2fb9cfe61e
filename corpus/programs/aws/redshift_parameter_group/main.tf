resource "aws_redshift_parameter_group" "it" {
  name        = var.prefix
  family      = "redshift-1.0"
  description = "Settings of the sales warehouse"
  parameter {
    name  = "statement_timeout"
    value = "900000"
  }
  tags = { team = "analytics" }
}
