resource "kubernetes_config_map_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "billing" }
  }
  data = { colour = "green" }
}
