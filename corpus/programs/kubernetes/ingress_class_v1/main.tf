resource "kubernetes_ingress_class_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { exposure = "internal" }
  }
  spec {
    controller = "example.com/depot-proxy"
    parameters {
      api_group = "proxy.example.com"
      kind      = "ProxySettings"
      name      = "internal"
      scope     = "Cluster"
    }
  }
}
