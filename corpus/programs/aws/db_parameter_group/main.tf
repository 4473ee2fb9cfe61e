resource "aws_db_parameter_group" "it" {
  name   = var.prefix
  family = "mysql8.0"
  parameter {
    name  = "max_connections"
    value = "200"
  }
}
