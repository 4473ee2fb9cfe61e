variable "name" {}
variable "note" {}

resource "aws_iam_user" "it" {
  name = var.name
  tags = { note = var.note }
}
