resource "kubernetes_namespace_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
}
