resource "kubernetes_cluster_role_binding_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    kind      = "User"
    name      = "reader"
    api_group = "rbac.authorization.k8s.io"
  }
}
