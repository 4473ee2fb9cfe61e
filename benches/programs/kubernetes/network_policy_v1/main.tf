resource "kubernetes_network_policy_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  spec {
    pod_selector {
      match_labels = { app = "web" }
    }
    policy_types = ["Ingress"]
  }
}
