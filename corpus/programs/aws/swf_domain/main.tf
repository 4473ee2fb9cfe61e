resource "aws_swf_domain" "it" {
  name                                        = var.prefix
  workflow_execution_retention_period_in_days = "14"
  description                                 = "Bike repair workflows"
  tags                                        = { team = "workshop" }
}
