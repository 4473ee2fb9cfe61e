resource "aws_memorydb_parameter_group" "it" {
  name        = var.prefix
  family      = "memorydb_redis7"
  description = "Evict stale dock counts"
  parameter {
    name  = "maxmemory-policy"
    value = "allkeys-lfu"
  }
}
