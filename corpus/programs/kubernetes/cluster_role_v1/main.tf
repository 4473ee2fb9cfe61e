resource "kubernetes_cluster_role_v1" "it" {
  metadata {
    name = var.prefix
  }
  rule {
    api_groups = ["apps"]
    resources  = ["deployments"]
    verbs      = ["get"]
  }
}
