resource "aws_ecs_task_definition" "it" {
  family                = "worker"
  container_definitions = jsonencode([{ name = "worker", image = "busybox", memory = 128, essential = true }])
  volume {
    name = "scratch"
  }
}
