resource "vault_auth_backend" "main" {
  type = "approle"
  path = var.prefix
}

resource "vault_approle_auth_backend_role" "it" {
  backend            = vault_auth_backend.main.path
  role_name          = var.prefix
  token_policies     = ["orders", "invoices"]
  token_ttl          = 900
  secret_id_num_uses = 12
}
