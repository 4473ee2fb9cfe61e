resource "aws_iam_group" "staff" {
  name = var.prefix
}

resource "aws_iam_user" "one" {
  name = var.prefix
}

resource "aws_iam_group_membership" "it" {
  name  = var.prefix
  group = aws_iam_group.staff.name
  users = [aws_iam_user.one.name]
}
