resource "vault_audit_request_header" "it" {
  name = var.prefix
  hmac = true
}
