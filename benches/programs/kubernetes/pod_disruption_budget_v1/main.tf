resource "kubernetes_pod_disruption_budget_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    max_unavailable = "1"
    selector {
      match_labels = { app = "web" }
    }
  }
}
