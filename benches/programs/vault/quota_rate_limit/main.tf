resource "vault_quota_rate_limit" "it" {
  name     = var.prefix
  rate     = 9001
  interval = 2
}
