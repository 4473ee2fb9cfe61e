resource "vault_identity_mfa_totp" "it" {
  issuer = var.prefix
}
