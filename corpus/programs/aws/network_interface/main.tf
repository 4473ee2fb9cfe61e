resource "aws_vpc" "main" {
  cidr_block = "10.42.0.0/16"
}

resource "aws_subnet" "main" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.42.3.0/24"
}

resource "aws_network_interface" "it" {
  subnet_id         = aws_subnet.main.id
  description       = "Address of the outbound proxy"
  private_ips       = ["10.42.3.25"]
  source_dest_check = false
  tags              = { Name = var.prefix }
}
