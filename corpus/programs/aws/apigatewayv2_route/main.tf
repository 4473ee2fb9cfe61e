resource "aws_apigatewayv2_api" "main" {
  name          = var.prefix
  protocol_type = "HTTP"
}

resource "aws_apigatewayv2_route" "it" {
  api_id             = aws_apigatewayv2_api.main.id
  route_key          = "GET /rentals/{id}"
  authorization_type = "AWS_IAM"
  operation_name     = "GetRental"
}
