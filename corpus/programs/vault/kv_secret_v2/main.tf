resource "vault_mount" "main" {
  path    = var.prefix
  type    = "kv"
  options = { version = "2" }
}

resource "vault_kv_secret_v2" "it" {
  mount               = vault_mount.main.path
  name                = "shop/settings"
  data_json           = jsonencode({ currency = "EUR", banner = "spring" })
  delete_all_versions = true
  custom_metadata {
    max_versions = 6
    data         = { team = "web" }
  }
}
