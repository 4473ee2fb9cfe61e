resource "vault_identity_oidc_client" "it" {
  name          = var.prefix
  redirect_uris = ["https://shop.example.test/done"]
  id_token_ttl  = 600
}
