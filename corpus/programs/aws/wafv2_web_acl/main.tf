resource "aws_wafv2_web_acl" "it" {
  name        = var.prefix
  scope       = "REGIONAL"
  description = "Guards the checkout"
  default_action {
    allow {}
  }
  rule {
    name     = "slow-down"
    priority = 10
    action {
      block {}
    }
    statement {
      rate_based_statement {
        limit              = 1500
        aggregate_key_type = "IP"
      }
    }
    visibility_config {
      cloudwatch_metrics_enabled = true
      metric_name                = "slow-down"
      sampled_requests_enabled   = true
    }
  }
  visibility_config {
    cloudwatch_metrics_enabled = true
    metric_name                = "checkout"
    sampled_requests_enabled   = false
  }
}
