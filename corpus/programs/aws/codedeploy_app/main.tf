resource "aws_codedeploy_app" "it" {
  name             = var.prefix
  compute_platform = "Lambda"
}
