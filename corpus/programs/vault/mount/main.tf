resource "vault_mount" "it" {
  path                      = var.prefix
  type                      = "kv"
  description               = "Settings"
  default_lease_ttl_seconds = 600
}
