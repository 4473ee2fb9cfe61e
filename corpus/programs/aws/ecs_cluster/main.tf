resource "aws_ecs_cluster" "it" {
  name = var.prefix
  setting {
    name  = "containerInsights"
    value = "enabled"
  }
}
