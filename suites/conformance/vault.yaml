# Vault, held to the lifecycle contract on the real server.
format: 1
providers: { vault: 5.9.0 }

x-consistent: &consistent
  stale-read: One Vault server shows each write at once.

cases:
  - name: mount
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_mount" "it" {
        path                      = var.prefix
        type                      = "kv"
        description               = "revision ${var.revision}"
        default_lease_ttl_seconds = 3600
      }
      output "id" { value = vault_mount.it.id }
    with:
      resource: vault_mount.it
      create: "vault:POST /v1/sys/mounts/{path}"
      read: "vault:GET /v1/sys/mounts/{path}"
      delete: "vault:DELETE /v1/sys/mounts/{path}"
      delete_params: { path: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: policy
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_policy" "it" {
        name   = var.prefix
        policy = "path \"secret/${var.revision}\" { capabilities = [\"read\"] }"
      }
      output "id" { value = vault_policy.it.id }
    with:
      resource: vault_policy.it
      create: "vault:PUT /v1/sys/policies/acl/{name}"
      read: "vault:GET /v1/sys/policies/acl/{name}"
      delete: "vault:DELETE /v1/sys/policies/acl/{name}"
      delete_params: { name: "{{ prefix }}" }
    except: *consistent
    known:
      concurrent-create: alias # The call overwrites an object that is there, so both stacks own it.

  - name: auth-backend
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_auth_backend" "it" {
        path        = var.prefix
        type        = "userpass"
        description = "revision ${var.revision}"
      }
      output "id" { value = vault_auth_backend.it.id }
    with:
      resource: vault_auth_backend.it
      create: "vault:POST /v1/sys/auth/{path}"
      read: "vault:GET /v1/sys/mounts/{path}"
      delete: "vault:DELETE /v1/sys/auth/{path}"
      delete_params: { path: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: identity-group
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_identity_group" "it" {
        name     = var.prefix
        policies = ["readers", "writers"]
        metadata = { revision = var.revision }
      }
      output "id" { value = vault_identity_group.it.id }
    with:
      resource: vault_identity_group.it
      create: "vault:PUT /v1/identity/group"
      read: "vault:GET /v1/identity/group/id/{id}"
      delete: "vault:DELETE /v1/identity/group/id/{id}"
      delete_params: { id: "{{ output.id }}" }
    except: *consistent
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: identity-entity
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_identity_entity" "it" {
        name     = var.prefix
        policies = ["readers", "writers"]
        metadata = { revision = var.revision }
      }
      output "id" { value = vault_identity_entity.it.id }
    with:
      resource: vault_identity_entity.it
      create: "vault:PUT /v1/identity/entity"
      read: "vault:GET /v1/identity/entity/id/{id}"
      delete: "vault:DELETE /v1/identity/entity/id/{id}"
      delete_params: { id: "{{ output.id }}" }
    except: *consistent
    known:
      lost-answer: orphan # The retry collides with the object, which is not looked up by its name.

  - name: token-auth-backend-role
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_token_auth_backend_role" "it" {
        role_name        = var.prefix
        allowed_policies = ["readers", "revision-${var.revision}"]
        token_period     = 3600
      }
      output "id" { value = vault_token_auth_backend_role.it.id }
    with:
      resource: vault_token_auth_backend_role.it
      create: "vault:PUT /v1/auth/token/roles/{role_name}"
      read: "vault:GET /v1/auth/token/roles/{role_name}"
      delete: "vault:DELETE /v1/auth/token/roles/{role_name}"
      delete_params: { role_name: "{{ prefix }}" }
    except: *consistent
    known:
      concurrent-create: alias # The call overwrites an object that is there, so both stacks own it.

  - name: password-policy
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_password_policy" "it" {
        name   = var.prefix
        policy = "length = 2${var.revision}\nrule \"charset\" { charset = \"abcdef\" }"
      }
      output "id" { value = vault_password_policy.it.id }
    with:
      resource: vault_password_policy.it
      create: "vault:PUT /v1/sys/policies/password/{name}"
      read: "vault:GET /v1/sys/policies/password/{name}"
      delete: "vault:DELETE /v1/sys/policies/password/{name}"
      delete_params: { name: "{{ prefix }}" }
    except: *consistent
    known:
      disappears: [expectation, stuck] # Its read gives an error for a policy that has gone, and keeps it in state.
      kill: stuck # The same read follows a delete whose answer never came.
      concurrent-create: alias # The call overwrites an object that is there, so both stacks own it.

  - name: quota-rate-limit
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "vault_quota_rate_limit" "it" {
        name     = var.prefix
        rate     = 9000 + var.revision
        interval = 2
      }
      output "id" { value = vault_quota_rate_limit.it.id }
    with:
      resource: vault_quota_rate_limit.it
      create: "vault:PUT /v1/sys/quotas/rate-limit/{name}"
      read: "vault:GET /v1/sys/quotas/rate-limit/{name}"
      delete: "vault:DELETE /v1/sys/quotas/rate-limit/{name}"
      delete_params: { name: "{{ prefix }}" }
    except:
      <<: *consistent
      concurrent-create: Vault itself sometimes keeps both quotas, and then fails every call.
