resource "kubernetes_role_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "orders" }
  }
  rule {
    api_groups     = [""]
    resources      = ["configmaps"]
    resource_names = ["shop-settings"]
    verbs          = ["get", "update"]
  }
  rule {
    api_groups = ["batch"]
    resources  = ["jobs"]
    verbs      = ["list", "watch"]
  }
}
