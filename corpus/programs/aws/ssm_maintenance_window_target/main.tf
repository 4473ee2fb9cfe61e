resource "aws_ssm_maintenance_window" "main" {
  name     = var.prefix
  schedule = "cron(0 3 ? * WED *)"
  duration = 4
  cutoff   = 1
}

resource "aws_ssm_maintenance_window_target" "it" {
  window_id         = aws_ssm_maintenance_window.main.id
  resource_type     = "INSTANCE"
  name              = var.prefix
  description       = "Depot gateway hosts"
  owner_information = "depot operations"
  targets {
    key    = "tag:Role"
    values = ["gateway", "relay"]
  }
}
