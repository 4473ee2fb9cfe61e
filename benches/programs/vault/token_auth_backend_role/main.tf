resource "vault_token_auth_backend_role" "it" {
  role_name        = var.prefix
  allowed_policies = ["readers", "revision-1"]
  token_period     = 3600
}
