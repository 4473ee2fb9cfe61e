resource "kubernetes_storage_class_v1" "it" {
  metadata {
    name = var.prefix
  }
  storage_provisioner = "example.com/disks"
  mount_options       = ["noatime"]
}
