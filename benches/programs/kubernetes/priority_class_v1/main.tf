resource "kubernetes_priority_class_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  value       = 100
  description = "for batch jobs"
}
