resource "vault_mount" "main" {
  path    = var.prefix
  type    = "kv"
  options = { version = "2" }
}

resource "vault_kv_secret_backend_v2" "it" {
  mount                = vault_mount.main.path
  max_versions         = 7
  cas_required         = true
  delete_version_after = 172800
}
