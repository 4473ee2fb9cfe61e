resource "aws_apigatewayv2_api" "main" {
  name          = var.prefix
  protocol_type = "HTTP"
}

resource "aws_apigatewayv2_stage" "it" {
  api_id          = aws_apigatewayv2_api.main.id
  name            = "preview"
  description     = "The next release"
  auto_deploy     = true
  stage_variables = { catalogue = "spring" }
  default_route_settings {
    throttling_burst_limit = 80
    throttling_rate_limit  = 40
  }
}
