resource "aws_apprunner_auto_scaling_configuration_version" "it" {
  auto_scaling_configuration_name = substr(var.prefix, 0, 32)
  max_concurrency                 = 60
  min_size                        = 2
  max_size                        = 6
}
