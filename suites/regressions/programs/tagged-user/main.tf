resource "aws_iam_user" "app" {
  name = var.prefix
  tags = { team = "red" }
}
