resource "aws_docdb_cluster_parameter_group" "it" {
  name        = var.prefix
  family      = "docdb5.0"
  description = "Profile slow trip lookups"
  parameter {
    name  = "profiler"
    value = "enabled"
  }
  parameter {
    name  = "profiler_threshold_ms"
    value = "250"
  }
}
