resource "vault_identity_oidc_scope" "it" {
  name        = var.prefix
  description = "revision 1"
  template    = jsonencode({ team = "platform" })
}
