resource "consul_config_entry" "it" {
  kind        = "service-defaults"
  name        = var.prefix
  config_json = jsonencode({ Protocol = "http" })
}
