resource "kubernetes_priority_class_v1" "it" {
  metadata {
    name = var.prefix
  }
  value             = 7500
  description       = "Checkout before reports"
  preemption_policy = "Never"
}
