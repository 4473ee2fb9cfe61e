resource "consul_acl_token" "it" {
  description = var.prefix
}
