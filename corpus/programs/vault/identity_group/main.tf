resource "vault_identity_group" "it" {
  name     = var.prefix
  type     = "internal"
  policies = ["orders", "invoices"]
  metadata = { team = "payments" }
}
