resource "aws_vpc" "main" {
  cidr_block           = "10.42.0.0/16"
  enable_dns_hostnames = true
}

resource "aws_route53_zone" "it" {
  name    = "${var.prefix}.internal"
  comment = "Names inside the shop network"
  vpc {
    vpc_id = aws_vpc.main.id
  }
  tags = { team = "network" }
}
