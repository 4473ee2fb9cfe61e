resource "aws_cognito_user_pool" "main" {
  name = var.prefix
}

resource "aws_cognito_user_pool_client" "it" {
  name                          = var.prefix
  user_pool_id                  = aws_cognito_user_pool.main.id
  explicit_auth_flows           = ["ALLOW_USER_SRP_AUTH", "ALLOW_REFRESH_TOKEN_AUTH"]
  prevent_user_existence_errors = "ENABLED"
  access_token_validity         = 20
  token_validity_units {
    access_token = "minutes"
  }
}
