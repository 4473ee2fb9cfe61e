resource "kubernetes_deployment_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  wait_for_rollout = false
  spec {
    replicas = 2
    selector {
      match_labels = { app = "web" }
    }
    template {
      metadata {
        labels = { app = "web" }
      }
      spec {
        container {
          name  = "web"
          image = "nginx:1"
        }
      }
    }
  }
}
