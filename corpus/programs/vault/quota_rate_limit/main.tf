resource "vault_quota_rate_limit" "it" {
  name = var.prefix
  rate = 5000
}
