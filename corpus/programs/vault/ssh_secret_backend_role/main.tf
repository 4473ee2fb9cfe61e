resource "vault_mount" "main" {
  path = var.prefix
  type = "ssh"
}

resource "vault_ssh_secret_backend_role" "it" {
  backend                 = vault_mount.main.path
  name                    = var.prefix
  key_type                = "ca"
  allow_user_certificates = true
  allowed_users           = "mechanic,dispatcher"
  default_extensions      = { "permit-pty" = "" }
  ttl                     = "1200"
}
