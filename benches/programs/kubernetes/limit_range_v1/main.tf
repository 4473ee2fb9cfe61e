resource "kubernetes_limit_range_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    limit {
      type    = "Container"
      default = { cpu = "200m" }
    }
  }
}
