resource "aws_route53_health_check" "it" {
  fqdn              = "shop.example.com"
  port              = 443
  type              = "HTTPS"
  resource_path     = "/health"
  failure_threshold = 4
  request_interval  = 30
}
