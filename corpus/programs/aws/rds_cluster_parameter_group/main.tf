resource "aws_rds_cluster_parameter_group" "it" {
  name        = var.prefix
  family      = "aurora-postgresql15"
  description = "Log slow ledger statements"
  parameter {
    name         = "log_min_duration_statement"
    value        = "750"
    apply_method = "immediate"
  }
}
