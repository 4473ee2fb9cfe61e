resource "kubernetes_network_policy_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector {
      match_labels = { app = "orders" }
    }
    ingress {
      from {
        pod_selector {
          match_labels = { app = "shop" }
        }
      }
      ports {
        port     = "8443"
        protocol = "TCP"
      }
    }
  }
}
