resource "kubernetes_role_binding_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "rentals" }
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = "dispatchers"
  }
  subject {
    kind      = "ServiceAccount"
    name      = "dock-sync"
    namespace = "default"
  }
}
