resource "aws_ecs_task_definition" "it" {
  family                   = var.prefix
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = "512"
  memory                   = "1024"
  container_definitions = jsonencode([{
    name         = "shop"
    image        = "registry.example.com/shop:3.2"
    essential    = true
    portMappings = [{ containerPort = 8080 }]
    environment  = [{ name = "CURRENCY", value = "EUR" }]
  }])
}
