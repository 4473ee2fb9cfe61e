resource "kubernetes_resource_quota_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    hard = { pods = "10" }
  }
}
