resource "vault_mount" "owner" {
  path    = var.prefix
  type    = "kv"
  options = { version = "2" }
}

resource "vault_kv_secret_v2" "it" {
  mount               = vault_mount.owner.path
  name                = "app/database"
  delete_all_versions = true
  data_json           = jsonencode({ phrase = "correct-horse" })
}
