resource "aws_licensemanager_license_configuration" "it" {
  name                     = var.prefix
  license_counting_type    = "vCPU"
  description              = "Route planner licences"
  license_count            = 48
  license_count_hard_limit = true
  license_rules            = ["#minimumVcpus=4"]
}
