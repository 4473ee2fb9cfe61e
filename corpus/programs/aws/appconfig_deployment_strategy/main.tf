resource "aws_appconfig_deployment_strategy" "it" {
  name                           = var.prefix
  description                    = "A quarter of the hosts at a time"
  deployment_duration_in_minutes = 12
  growth_factor                  = 25
  growth_type                    = "LINEAR"
  final_bake_time_in_minutes     = 6
  replicate_to                   = "NONE"
}
