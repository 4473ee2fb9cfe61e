resource "aws_elasticache_user" "it" {
  user_id       = var.prefix
  user_name     = "dock-reader"
  engine        = "REDIS"
  access_string = "on ~docks:* -@all +@read"
  tags          = { team = "docks" }
  authentication_mode {
    type      = "password"
    passwords = ["placeholder-for-dock-reader"]
  }
}
