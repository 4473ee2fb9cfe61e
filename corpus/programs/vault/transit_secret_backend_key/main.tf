resource "vault_mount" "main" {
  path = var.prefix
  type = "transit"
}

resource "vault_transit_secret_backend_key" "it" {
  backend            = vault_mount.main.path
  name               = var.prefix
  type               = "chacha20-poly1305"
  deletion_allowed   = true
  auto_rotate_period = 604800
}
