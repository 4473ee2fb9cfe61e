resource "consul_intention" "it" {
  source_name      = var.prefix
  destination_name = "db"
  action           = "allow"
}
