resource "aws_ssm_maintenance_window" "it" {
  name        = var.prefix
  schedule    = "cron(0 3 ? * SUN *)"
  duration    = 3
  cutoff      = 1
  description = "Weekly patching"
}
