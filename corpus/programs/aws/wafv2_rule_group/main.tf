resource "aws_wafv2_rule_group" "it" {
  name        = var.prefix
  scope       = "REGIONAL"
  capacity    = 30
  description = "Refuse oversized query strings"
  rule {
    name     = "long-query"
    priority = 5
    action {
      block {}
    }
    statement {
      size_constraint_statement {
        comparison_operator = "GT"
        size                = 1500
        field_to_match {
          query_string {}
        }
        text_transformation {
          priority = 0
          type     = "URL_DECODE"
        }
      }
    }
    visibility_config {
      cloudwatch_metrics_enabled = true
      metric_name                = "long-query"
      sampled_requests_enabled   = true
    }
  }
  visibility_config {
    cloudwatch_metrics_enabled = true
    metric_name                = var.prefix
    sampled_requests_enabled   = false
  }
}
