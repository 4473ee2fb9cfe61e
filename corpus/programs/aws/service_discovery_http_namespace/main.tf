resource "aws_service_discovery_http_namespace" "it" {
  name        = var.prefix
  description = "Shop services"
}
