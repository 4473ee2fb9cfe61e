resource "kubernetes_runtime_class_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  handler = "runsc"
}
