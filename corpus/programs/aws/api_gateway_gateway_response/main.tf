resource "aws_api_gateway_rest_api" "main" {
  name = var.prefix
}

resource "aws_api_gateway_gateway_response" "it" {
  rest_api_id         = aws_api_gateway_rest_api.main.id
  response_type       = "THROTTLED"
  status_code         = "429"
  response_parameters = { "gatewayresponse.header.Retry-After" = "'20'" }
  response_templates  = { "application/json" = jsonencode({ error = "slow down" }) }
}
