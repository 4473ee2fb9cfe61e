resource "vault_mount" "owner" {
  path = var.prefix
  type = "pki"
}

resource "vault_pki_secret_backend_role" "it" {
  backend          = vault_mount.owner.path
  name             = "app"
  allowed_domains  = ["example.com", "example.org"]
  allow_subdomains = true
  organization     = ["Example"]
}
