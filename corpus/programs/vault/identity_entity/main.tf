resource "vault_identity_entity" "it" {
  name     = var.prefix
  policies = ["readers"]
  metadata = { team = "billing" }
}
