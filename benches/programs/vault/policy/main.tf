resource "vault_policy" "it" {
  name   = var.prefix
  policy = "path \"secret/1\" { capabilities = [\"read\"] }"
}
