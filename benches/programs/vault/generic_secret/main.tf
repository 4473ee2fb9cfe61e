resource "vault_generic_secret" "it" {
  path      = "secret/${var.prefix}"
  data_json = jsonencode({ phrase = "correct-horse" })
}
