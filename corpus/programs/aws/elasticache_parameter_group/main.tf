resource "aws_elasticache_parameter_group" "it" {
  name        = var.prefix
  family      = "redis7"
  description = "Cache of baskets"
  parameter {
    name  = "maxmemory-policy"
    value = "allkeys-lfu"
  }
  parameter {
    name  = "timeout"
    value = "240"
  }
}
