resource "aws_iam_role" "main" {
  name = var.prefix
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}

resource "aws_iam_instance_profile" "it" {
  name = var.prefix
  path = "/workers/"
  role = aws_iam_role.main.name
  tags = { team = "orders" }
}
