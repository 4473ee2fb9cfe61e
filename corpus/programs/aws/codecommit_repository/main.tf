resource "aws_codecommit_repository" "it" {
  repository_name = var.prefix
  description     = "The shop"
}
