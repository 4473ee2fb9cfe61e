resource "kubernetes_secret_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  data = { phrase = "correct-horse" }
}
