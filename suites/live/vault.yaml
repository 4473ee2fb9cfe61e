# Bugs of the Vault provider that need no fault, on a real server. A case fails once its bug looks fixed.
# docs/live-bugs.md gives the causes.
format: 1
providers: { vault: 5.9.0 }

x-case: &case { engines: [terraform] }

cases:
  - <<: *case
    name: redirect-uris-removed
    about: The removal of a client's last redirect URI is not sent, so the URI stays allowed.
    terraform: &client |
      resource "vault_identity_oidc_client" "app" {
        name          = var.prefix
        redirect_uris = var.uris
      }
    vars: { uris: ["https://a.example.com", "https://b.example.com"] }
    steps:
      - apply
      - apply: { vars: { uris: [] }, compare: true }
    settle: false
    known: [{ kind: residue, resource: vault_identity_oidc_client.app }]

  - <<: *case
    name: control-one-redirect-uri-left
    about: The removal of one URI of two is sent.
    terraform: *client
    vars: { uris: ["https://a.example.com", "https://b.example.com"] }
    steps:
      - apply
      - apply: { vars: { uris: ["https://a.example.com"] }, compare: true }

  - <<: *case
    name: allowed-clients-removed
    about: The removal of a provider's last allowed client is not sent, so the client stays allowed.
    terraform: &provider |
      resource "vault_identity_oidc_provider" "app" {
        name               = var.prefix
        allowed_client_ids = var.clients
      }
    vars: { clients: [first, second] }
    steps:
      - apply
      - apply: { vars: { clients: [] }, compare: true }
    settle: false
    known: [{ kind: residue, resource: vault_identity_oidc_provider.app }]

  - <<: *case
    name: control-one-allowed-client-left
    about: The removal of one client of two is sent.
    terraform: *provider
    vars: { clients: [first, second] }
    steps:
      - apply
      - apply: { vars: { clients: [first] }, compare: true }

  - <<: *case
    name: mount-cache-switched-off
    about: A mount's `force_no_cache` forces no replacement, and the update does not send it.
    terraform: &mount |
      resource "vault_mount" "app" {
        path    = var.prefix
        type    = "kv"
        options = { version = "1", team = "red" }
      }
    steps:
      - apply
      - apply: { edit: &no-cache { resource: vault_mount.app, set: { force_no_cache: "true" } }, compare: true }
    settle: false
    known: [{ kind: residue, resource: vault_mount.app }]

  - <<: *case
    name: control-mount-made-with-no-cache
    about: The create sends it.
    terraform: *mount
    steps:
      - apply: { edit: *no-cache }

  - <<: *case
    name: mount-option-removed
    about: Vault merges a mount's options, and the update does not clear the one that was removed.
    terraform: *mount
    steps:
      - apply
      - apply: { edit: { resource: vault_mount.app, set: { options: '{ version = "1" }' } }, compare: true }
    settle: false
    known: [{ kind: residue, resource: vault_mount.app }]

  - <<: *case
    name: control-mount-option-changed
    about: A new value of the option takes effect.
    terraform: *mount
    steps:
      - apply
      - apply: { edit: { resource: vault_mount.app, set: { options: '{ version = "1", team = "blue" }' } }, compare: true }

  - <<: *case
    name: local-secret-ids-switched-on
    about: Vault takes `local_secret_ids` only for a new role, but the provider plans an update, which always fails.
    terraform: &approle |
      resource "vault_auth_backend" "app" {
        type = "approle"
        path = var.prefix
      }
      resource "vault_approle_auth_backend_role" "app" {
        backend   = vault_auth_backend.app.path
        role_name = "app"
      }
    steps:
      - apply
      - apply:
          edit: &local { resource: vault_approle_auth_backend_role.app, set: { local_secret_ids: "true" } }
          compare: true
          expect: clean
    settle: false
    known: [{ kind: residue, resource: vault_approle_auth_backend_role.app }]

  - <<: *case
    name: control-role-replaced
    about: The same change succeeds as a replacement.
    terraform: *approle
    steps:
      - apply
      - apply: { edit: *local, replace: [vault_approle_auth_backend_role.app] }

  - <<: *case
    name: inheritable-removed
    about: Once `inheritable` is removed, the update sends `false`, which Vault refuses for a global quota.
    terraform: &quota |
      resource "vault_quota_rate_limit" "app" {
        name        = var.prefix
        rate        = 5000
        inheritable = true
      }
    steps:
      - apply
      - apply: { edit: &uninherit { resource: vault_quota_rate_limit.app, remove: inheritable }, compare: true, expect: clean }
    settle: false
    known: [{ kind: residue, resource: vault_quota_rate_limit.app }]

  - <<: *case
    name: control-inheritable-never-set
    about: A create without it succeeds.
    terraform: *quota
    steps:
      - apply: { edit: *uninherit }

  - <<: *case
    name: min-encryption-version-misspelt
    about: The create misspells the name of `min_encryption_version`, so Vault ignores the value.
    terraform: &key |
      resource "vault_mount" "app" {
        path = var.prefix
        type = "transit"
      }
      resource "vault_transit_secret_backend_key" "app" {
        backend          = vault_mount.app.path
        name             = "app"
        deletion_allowed = true
      }
    steps:
      - apply: { edit: &encryption { resource: vault_transit_secret_backend_key.app, set: { min_encryption_version: "1" } } }
      - plan: { expect: stable }
    settle: false
    known: [{ kind: unstable-plan, resource: vault_transit_secret_backend_key.app }]

  - <<: *case
    name: control-min-encryption-version-updated
    about: The update spells it correctly.
    terraform: *key
    steps:
      - apply
      - apply: { edit: *encryption }
      - plan: { expect: stable }

  - <<: *case
    name: key-with-refused-settings
    about: The apply must fail, since a new key has no version 2. The key that it made is in no state.
    terraform: *key
    steps:
      - apply:
          edit: { resource: vault_transit_secret_backend_key.app, set: { min_decryption_version: "2" } }
          expect: failure
    settle: false
    known: [{ kind: orphan, resource: vault_transit_secret_backend_key.app }]

  - <<: *case
    name: control-key-with-accepted-settings
    about: With version 1, it applies.
    terraform: *key
    steps:
      - apply: { edit: { resource: vault_transit_secret_backend_key.app, set: { min_decryption_version: "1" } } }

  - <<: *case
    name: empty-allowed-user-id
    about: An empty string among a role's allowed user ids panics.
    terraform: &pki |
      resource "vault_mount" "app" {
        path = var.prefix
        type = "pki"
      }
      resource "vault_pki_secret_backend_role" "app" {
        backend          = vault_mount.app.path
        name             = "app"
        allowed_user_ids = ["first", var.user]
      }
    vars: { user: "" }
    steps: [apply: { expect: clean }]
    settle: false
    known: [{ kind: crash }]

  - <<: *case
    name: control-allowed-user-id
    about: With an id in its place, it applies.
    terraform: *pki
    vars: { user: second }

  - <<: *case
    name: password-policy-deleted
    about: Once a password policy has been deleted out of band, every plan fails.
    terraform: &password |
      resource "vault_password_policy" "app" {
        name   = var.prefix
        policy = "length = 20\nrule \"charset\" { charset = \"abcdef\" }"
      }
    steps:
      - apply
      - cloud: { call: "vault:DELETE /v1/sys/policies/password/{name}", params: { name: "{{ prefix }}" } }
    known: [{ kind: stuck }]

  - <<: *case
    name: control-password-policy-changed
    about: A change out of band is noticed and undone.
    terraform: *password
    steps:
      - apply
      - cloud:
          call: "vault:PUT /v1/sys/policies/password/{name}"
          params: { name: "{{ prefix }}", body: { policy: "length = 30\nrule \"charset\" { charset = \"abcdef\" }" } }
