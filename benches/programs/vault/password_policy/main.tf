resource "vault_password_policy" "it" {
  name   = var.prefix
  policy = "length = 21\nrule \"charset\" { charset = \"abcdef\" }"
}
