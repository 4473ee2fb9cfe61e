resource "consul_key_prefix" "it" {
  path_prefix = "${var.prefix}/"
  subkeys     = { a = "one", b = "two" }
}
