resource "kubernetes_role_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  rule {
    api_groups = [""]
    resources  = ["pods", "services"]
    verbs      = ["get", "list"]
  }
}
