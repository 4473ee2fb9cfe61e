resource "aws_api_gateway_rest_api" "main" {
  name = var.prefix
}

resource "aws_api_gateway_request_validator" "it" {
  name                        = var.prefix
  rest_api_id                 = aws_api_gateway_rest_api.main.id
  validate_request_body       = true
  validate_request_parameters = true
}
