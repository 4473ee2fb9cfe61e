resource "vault_identity_oidc_provider" "it" {
  name               = var.prefix
  issuer_host        = "vault.example.com"
  allowed_client_ids = ["one", "two"]
}
