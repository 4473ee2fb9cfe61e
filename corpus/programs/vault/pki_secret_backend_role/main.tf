resource "vault_mount" "main" {
  path = var.prefix
  type = "pki"
}

resource "vault_pki_secret_backend_role" "it" {
  backend          = vault_mount.main.path
  name             = var.prefix
  allowed_domains  = ["shop.example.test", "stock.example.test"]
  allow_subdomains = true
  max_ttl          = 172800
  key_type         = "ec"
  key_bits         = 256
}
