resource "aws_sesv2_configuration_set" "it" {
  configuration_set_name = var.prefix
  delivery_options {
    tls_policy = "REQUIRE"
  }
  reputation_options {
    reputation_metrics_enabled = true
  }
  suppression_options {
    suppressed_reasons = ["BOUNCE"]
  }
}
