resource "aws_sagemaker_app_image_config" "it" {
  app_image_config_name = var.prefix
  kernel_gateway_image_config {
    kernel_spec {
      name         = "python3"
      display_name = "Demand forecasting"
    }
    file_system_config {
      mount_path = "/home/forecast"
    }
  }
}
