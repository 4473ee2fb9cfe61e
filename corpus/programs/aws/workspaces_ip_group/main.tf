resource "aws_workspaces_ip_group" "it" {
  name        = var.prefix
  description = "Depot office networks"
  rules {
    source      = "203.0.113.0/26"
    description = "North depot"
  }
  rules {
    source      = "198.51.100.64/27"
    description = "Harbour depot"
  }
}
