resource "kubernetes_horizontal_pod_autoscaler_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    max_replicas = 4
    min_replicas = 2
    scale_target_ref {
      kind = "Deployment"
      name = "shop"
    }
  }
}
