resource "aws_ecr_repository" "it" {
  name                 = var.prefix
  image_tag_mutability = "IMMUTABLE"
  image_scanning_configuration {
    scan_on_push = true
  }
}
