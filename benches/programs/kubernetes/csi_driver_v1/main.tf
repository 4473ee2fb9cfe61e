resource "kubernetes_csi_driver_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    attach_required        = true
    volume_lifecycle_modes = ["Persistent"]
  }
}
