resource "vault_identity_oidc_key" "it" {
  name               = var.prefix
  algorithm          = "ES256"
  allowed_client_ids = ["one", "two"]
}
