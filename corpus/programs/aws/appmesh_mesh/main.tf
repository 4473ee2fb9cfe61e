resource "aws_appmesh_mesh" "it" {
  name = var.prefix
  spec {
    egress_filter {
      type = "DROP_ALL"
    }
  }
  tags = { team = "platform" }
}
