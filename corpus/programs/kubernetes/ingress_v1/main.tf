resource "kubernetes_ingress_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    ingress_class_name = "edge"
    rule {
      host = "shop.example.test"
      http {
        path {
          path      = "/basket"
          path_type = "Prefix"
          backend {
            service {
              name = "basket"
              port {
                number = 8080
              }
            }
          }
        }
      }
    }
  }
}
