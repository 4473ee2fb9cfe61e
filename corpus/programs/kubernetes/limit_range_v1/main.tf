resource "kubernetes_limit_range_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    limit {
      type            = "Container"
      default         = { cpu = "400m", memory = "384Mi" }
      default_request = { cpu = "150m", memory = "192Mi" }
      max             = { cpu = "2", memory = "2Gi" }
    }
  }
}
