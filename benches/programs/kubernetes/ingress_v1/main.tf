resource "kubernetes_ingress_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    ingress_class_name = "nginx"
    default_backend {
      service {
        name = "web"
        port {
          number = 80
        }
      }
    }
  }
}
