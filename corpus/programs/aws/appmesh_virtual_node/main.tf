resource "aws_appmesh_mesh" "main" {
  name = var.prefix
}

resource "aws_appmesh_virtual_node" "it" {
  name      = var.prefix
  mesh_name = aws_appmesh_mesh.main.name
  tags      = { team = "rentals" }
  spec {
    listener {
      port_mapping {
        port     = 7070
        protocol = "http"
      }
    }
    service_discovery {
      dns {
        hostname = "docks.rentals.internal"
      }
    }
  }
}
