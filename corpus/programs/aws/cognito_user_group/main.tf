resource "aws_cognito_user_pool" "shop" {
  name = var.prefix
}

resource "aws_cognito_user_group" "it" {
  name         = "admins"
  user_pool_id = aws_cognito_user_pool.shop.id
  description  = "May refund"
  precedence   = 3
}
