resource "aws_vpc" "main" {
  cidr_block = "10.42.0.0/16"
}

resource "aws_vpc_endpoint" "it" {
  vpc_id            = aws_vpc.main.id
  service_name      = "com.amazonaws.us-east-1.dynamodb"
  vpc_endpoint_type = "Gateway"
  route_table_ids   = [aws_vpc.main.main_route_table_id]
  tags              = { Name = var.prefix }
}
