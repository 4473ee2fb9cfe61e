resource "aws_iam_role" "main" {
  name = var.prefix
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "states.amazonaws.com" }
    }]
  })
}

resource "aws_sfn_state_machine" "it" {
  name     = var.prefix
  role_arn = aws_iam_role.main.arn
  type     = "EXPRESS"
  definition = jsonencode({
    StartAt = "Settle"
    States = {
      Settle = { Type = "Wait", Seconds = 3, Next = "Done" }
      Done   = { Type = "Succeed" }
    }
  })
  tags = { team = "orders" }
}
