resource "consul_acl_policy" "it" {
  name  = "web"
  rules = "service \"web\" { policy = \"read\" }"
}
