resource "aws_launch_template" "it" {
  name          = var.prefix
  description   = "Order workers"
  instance_type = "t3.small"
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 24
      volume_type = "gp3"
    }
  }
  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
  }
}
