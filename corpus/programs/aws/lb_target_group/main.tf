resource "aws_vpc" "main" {
  cidr_block = "10.20.0.0/16"
}

resource "aws_lb_target_group" "it" {
  name            = var.prefix
  port            = 80
  protocol        = "HTTP"
  vpc_id          = aws_vpc.main.id
  ip_address_type = "ipv6"
}
