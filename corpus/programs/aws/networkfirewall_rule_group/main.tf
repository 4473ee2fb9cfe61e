resource "aws_networkfirewall_rule_group" "it" {
  name        = var.prefix
  type        = "STATEFUL"
  capacity    = 40
  description = "Domains the docks may call"
  rule_group {
    rules_source {
      rules_source_list {
        generated_rules_type = "ALLOWLIST"
        target_types         = ["TLS_SNI", "HTTP_HOST"]
        targets              = [".example.com", "firmware.example.org"]
      }
    }
  }
}
