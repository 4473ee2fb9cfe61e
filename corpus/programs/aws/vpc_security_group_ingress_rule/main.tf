resource "aws_vpc" "main" {
  cidr_block = "10.42.0.0/16"
}

resource "aws_vpc_security_group_ingress_rule" "it" {
  security_group_id = aws_vpc.main.default_security_group_id
  description       = "Postgres from the workers"
  ip_protocol       = "tcp"
  from_port         = 5432
  to_port           = 5432
  cidr_ipv4         = "10.42.8.0/22"
}
