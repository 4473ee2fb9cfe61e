resource "aws_iam_role" "service" {
  name = var.prefix
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "glue.amazonaws.com" } }]
  })
}

resource "aws_glue_job" "it" {
  name        = var.prefix
  role_arn    = aws_iam_role.service.arn
  max_retries = 1
  command {
    script_location = "s3://scripts/clean.py"
  }
}
