resource "aws_iam_policy" "it" {
  name        = var.prefix
  path        = "/billing/"
  description = "Read the invoices"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["s3:GetObject", "s3:GetObjectVersion"]
      Resource = "arn:aws:s3:::${var.prefix}/invoices/*"
    }]
  })
}
