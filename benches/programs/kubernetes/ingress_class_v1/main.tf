resource "kubernetes_ingress_class_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    controller = "example.com/ingress"
  }
}
