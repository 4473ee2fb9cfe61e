resource "aws_ses_configuration_set" "it" {
  name                       = var.prefix
  reputation_metrics_enabled = true
  delivery_options {
    tls_policy = "Require"
  }
}
