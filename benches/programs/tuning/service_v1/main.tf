resource "kubernetes_service_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    selector = { app = "web" }
    port {
      port        = 80
      target_port = 8080
    }
  }
}
