resource "aws_cognito_identity_pool" "it" {
  identity_pool_name               = var.prefix
  allow_unauthenticated_identities = false
  allow_classic_flow               = true
  developer_provider_name          = "login.shop.example"
  tags                             = { team = "accounts" }
}
