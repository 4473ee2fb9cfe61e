resource "aws_appsync_graphql_api" "it" {
  name                = var.prefix
  authentication_type = "AWS_IAM"
  xray_enabled        = true
  query_depth_limit   = 8
  additional_authentication_provider {
    authentication_type = "API_KEY"
  }
}
