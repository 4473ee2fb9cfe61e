resource "vault_auth_backend" "approle" {
  path = "${var.prefix}-approle"
  type = "approle"
}

resource "vault_approle_auth_backend_role" "it" {
  backend        = vault_auth_backend.approle.path
  role_name      = "app"
  token_policies = ["readers", "writers"]
  token_ttl      = 600
}

resource "vault_auth_backend" "ldap" {
  path = "${var.prefix}-ldap"
  type = "ldap"
}

resource "vault_ldap_auth_backend_group" "it" {
  backend   = vault_auth_backend.ldap.path
  groupname = "admins"
  policies  = ["readers", "writers"]
}

resource "vault_identity_entity" "it" {
  name     = var.prefix
  policies = ["readers", "writers"]
  metadata = { revision = "1" }
}

resource "vault_identity_entity_alias" "it" {
  name            = var.prefix
  mount_accessor  = vault_auth_backend.approle.accessor
  canonical_id    = vault_identity_entity.it.id
  custom_metadata = { team = "platform" }
}

resource "vault_identity_oidc_assignment" "it" {
  name       = var.prefix
  entity_ids = [vault_identity_entity.it.id]
}
