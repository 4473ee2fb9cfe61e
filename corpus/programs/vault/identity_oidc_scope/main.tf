resource "vault_identity_oidc_scope" "it" {
  name        = var.prefix
  description = "The depot a person works at"
  template    = "{\"depot\": {{identity.entity.metadata.depot}}}"
}
