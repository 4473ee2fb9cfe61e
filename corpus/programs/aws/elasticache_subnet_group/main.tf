resource "aws_vpc" "main" {
  cidr_block = "10.20.0.0/16"
}

resource "aws_subnet" "a" {
  vpc_id            = aws_vpc.main.id
  availability_zone = "us-east-1a"
  cidr_block        = "10.20.1.0/24"
}

resource "aws_elasticache_subnet_group" "it" {
  name        = var.prefix
  description = "Cache subnets"
  subnet_ids  = [aws_subnet.a.id]
}
