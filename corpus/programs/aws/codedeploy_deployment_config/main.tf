resource "aws_codedeploy_deployment_config" "it" {
  deployment_config_name = var.prefix
  compute_platform       = "ECS"
  traffic_routing_config {
    type = "TimeBasedCanary"
    time_based_canary {
      interval   = 8
      percentage = 15
    }
  }
}
