# Kubernetes, held to the lifecycle contract on the real server.
format: 1
providers: { kubernetes: 3.1.0 }

x-consistent: &consistent
  stale-read: The API server reads an object by name from etcd itself.

cases:
  - name: config-map
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_config_map_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        data = { colour = "green" }
      }
      output "id" { value = kubernetes_config_map_v1.it.id }
    with:
      resource: kubernetes_config_map_v1.it
      create: "kubernetes:POST /api/v1/namespaces/{namespace}/configmaps"
      read: "kubernetes:GET /api/v1/namespaces/{namespace}/configmaps/{name}"
      delete: "kubernetes:DELETE /api/v1/namespaces/{namespace}/configmaps/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.

  - name: secret
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_secret_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        data = { phrase = "correct-horse" }
      }
      output "id" { value = kubernetes_secret_v1.it.id }
    with:
      resource: kubernetes_secret_v1.it
      create: "kubernetes:POST /api/v1/namespaces/{namespace}/secrets"
      read: "kubernetes:GET /api/v1/namespaces/{namespace}/secrets/{name}"
      delete: "kubernetes:DELETE /api/v1/namespaces/{namespace}/secrets/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.
      import: expectation # An import does not give wait_for_service_account_token its default.

  - name: namespace
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_namespace_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
      }
      output "id" { value = kubernetes_namespace_v1.it.id }
    with:
      resource: kubernetes_namespace_v1.it
      create: "kubernetes:POST /api/v1/namespaces"
      read: "kubernetes:GET /api/v1/namespaces/{name}"
      delete: "kubernetes:DELETE /api/v1/namespaces/{name}"
      delete_params: { name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.

  - name: service
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_service_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        spec {
          selector = { app = "web" }
          port {
            port        = 80
            target_port = 8080
          }
        }
      }
      output "id" { value = kubernetes_service_v1.it.id }
    with:
      resource: kubernetes_service_v1.it
      create: "kubernetes:POST /api/v1/namespaces/{namespace}/services"
      read: "kubernetes:GET /api/v1/namespaces/{namespace}/services/{name}"
      delete: "kubernetes:DELETE /api/v1/namespaces/{namespace}/services/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.
      import: expectation # An import does not give wait_for_load_balancer its default.

  - name: role
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_role_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        rule {
          api_groups = [""]
          resources  = ["pods", "services"]
          verbs      = ["get", "list"]
        }
      }
      output "id" { value = kubernetes_role_v1.it.id }
    with:
      resource: kubernetes_role_v1.it
      create: "kubernetes:POST /apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles"
      read: "kubernetes:GET /apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/{name}"
      delete: "kubernetes:DELETE /apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.

  - name: cluster-role
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_cluster_role_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        rule {
          api_groups = [""]
          resources  = ["pods", "services"]
          verbs      = ["get", "list"]
        }
      }
      output "id" { value = kubernetes_cluster_role_v1.it.id }
    with:
      resource: kubernetes_cluster_role_v1.it
      create: "kubernetes:POST /apis/rbac.authorization.k8s.io/v1/clusterroles"
      read: "kubernetes:GET /apis/rbac.authorization.k8s.io/v1/clusterroles/{name}"
      delete: "kubernetes:DELETE /apis/rbac.authorization.k8s.io/v1/clusterroles/{name}"
      delete_params: { name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.

  - name: deployment
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_deployment_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        wait_for_rollout = false
        spec {
          replicas = 2
          selector {
            match_labels = { app = "web" }
          }
          template {
            metadata {
              labels = { app = "web" }
            }
            spec {
              container {
                name  = "web"
                image = "nginx:1"
              }
            }
          }
        }
      }
      output "id" { value = kubernetes_deployment_v1.it.id }
    with:
      resource: kubernetes_deployment_v1.it
      create: "kubernetes:POST /apis/apps/v1/namespaces/{namespace}/deployments"
      read: "kubernetes:GET /apis/apps/v1/namespaces/{namespace}/deployments/{name}"
      delete: "kubernetes:DELETE /apis/apps/v1/namespaces/{namespace}/deployments/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.

  - name: network-policy
    contract: lifecycle.contract.yaml
    terraform: |
      variable "revision" { default = 1 }
      resource "kubernetes_network_policy_v1" "it" {
        metadata {
          name   = var.prefix
          labels = { revision = var.revision }
        }
        spec {
          pod_selector {
            match_labels = { app = "web" }
          }
          policy_types = ["Ingress"]
        }
      }
      output "id" { value = kubernetes_network_policy_v1.it.id }
    with:
      resource: kubernetes_network_policy_v1.it
      create: "kubernetes:POST /apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"
      read: "kubernetes:GET /apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies/{name}"
      delete: "kubernetes:DELETE /apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies/{name}"
      delete_params: { namespace: default, name: "{{ prefix }}" }
    except: *consistent
    known:
      lost-answer: orphan # The create is not tried again, and the object is not looked up by its name.
