resource "vault_auth_backend" "it" {
  path        = var.prefix
  type        = "userpass"
  description = "Staff"
}
