resource "consul_keys" "it" {
  key {
    path   = "web"
    value  = "one"
    delete = true
  }
}
