resource "aws_acm_certificate" "it" {
  domain_name               = "${var.prefix}.example.com"
  subject_alternative_names = ["www.${var.prefix}.example.com"]
  validation_method         = "DNS"
  key_algorithm             = "EC_prime256v1"
  tags                      = { team = "web" }
}
