# Consul, held to the lifecycle contract on the real server.
format: 1
providers: { consul: 2.23.0 }

x-exceptions: &exceptions
  stale-read: One Consul server shows each write at once.
  throttle: The provider's client retries nothing, so the first step always fails and the second has no call to hit.

cases:
  - name: policy
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "consul_acl_policy" "it" {
        name  = var.prefix
        rules = "key \"app/${var.revision}\" { policy = \"read\" }"
      }
      output "id" { value = consul_acl_policy.it.id }
    with:
      resource: consul_acl_policy.it
      create: "consul:PUT /v1/acl/policy"
      read: "consul:GET /v1/acl/policy/{id}"
      delete: "consul:DELETE /v1/acl/policy/{id}"
      delete_params: { id: "{{ output.id }}" }
    except: *exceptions
    known:
      lost-answer: orphan # The create is not sent again, and the object is not looked up by its name.

  - name: role
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "consul_acl_role" "it" {
        name        = var.prefix
        description = "revision ${var.revision}"
      }
      output "id" { value = consul_acl_role.it.id }
    with:
      resource: consul_acl_role.it
      create: "consul:PUT /v1/acl/role"
      read: "consul:GET /v1/acl/role/{id}"
      delete: "consul:DELETE /v1/acl/role/{id}"
      delete_params: { id: "{{ output.id }}" }
    except: *exceptions
    known:
      lost-answer: orphan # The create is not sent again, and the object is not looked up by its name.

  - name: config-entry
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "consul_config_entry" "it" {
        kind        = "service-defaults"
        name        = var.prefix
        config_json = jsonencode({ Protocol = ["http", "grpc"][var.revision - 1] })
      }
      output "id" { value = "service-defaults/${consul_config_entry.it.name}" }
    with:
      resource: consul_config_entry.it
      create: "consul:PUT /v1/config"
      read: "consul:GET /v1/config/service-defaults/{name}"
      delete: "consul:DELETE /v1/config/service-defaults/{name}"
      delete_params: { name: "{{ prefix }}" }
    except: *exceptions
    known:
      lost-answer: orphan # The create is not sent again, and the object is not looked up by its name.
      concurrent-create: alias # The call overwrites an object that is there, so both stacks own it.
