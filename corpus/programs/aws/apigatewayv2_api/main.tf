resource "aws_apigatewayv2_api" "it" {
  name          = var.prefix
  protocol_type = "HTTP"
  description   = "Orders"
  cors_configuration {
    allow_methods = ["GET"]
    allow_origins = ["https://shop.example.test"]
  }
}
