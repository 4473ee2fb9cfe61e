resource "vault_token" "it" {
  policies = ["app"]
}
