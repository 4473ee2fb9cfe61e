resource "kubernetes_pod_disruption_budget_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    min_available = "60%"
    selector {
      match_labels = { app = "dock-api" }
      match_expressions {
        key      = "track"
        operator = "In"
        values   = ["stable", "canary"]
      }
    }
  }
}
