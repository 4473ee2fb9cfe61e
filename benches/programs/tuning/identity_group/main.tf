resource "vault_identity_group" "it" {
  name     = var.prefix
  policies = ["readers", "writers"]
  metadata = { revision = "1" }
}
