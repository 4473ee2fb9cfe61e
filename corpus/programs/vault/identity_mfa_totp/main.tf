resource "vault_identity_mfa_totp" "it" {
  issuer    = var.prefix
  period    = 45
  digits    = 8
  algorithm = "SHA512"
  key_size  = 32
}
