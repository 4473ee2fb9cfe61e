resource "kubernetes_storage_class_v1" "it" {
  metadata {
    name   = var.prefix
    labels = { team = "platform" }
  }
  storage_provisioner    = "example.com/disks"
  allow_volume_expansion = true
  mount_options          = ["noatime"]
}
