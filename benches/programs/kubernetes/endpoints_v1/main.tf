resource "kubernetes_endpoints_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  subset {
    address {
      ip = "10.0.0.4"
    }
    port {
      port = 80
    }
  }
}
