resource "kubernetes_service_account_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  image_pull_secret {
    name = "registry"
  }
}
