resource "aws_cognito_user_pool" "main" {
  name = var.prefix
}

resource "aws_cognito_resource_server" "it" {
  user_pool_id = aws_cognito_user_pool.main.id
  identifier   = "https://trips.example.com"
  name         = var.prefix
  scope {
    scope_name        = "trips.read"
    scope_description = "See past trips"
  }
  scope {
    scope_name        = "trips.start"
    scope_description = "Unlock a bike"
  }
}
