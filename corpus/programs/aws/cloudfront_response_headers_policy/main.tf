resource "aws_cloudfront_response_headers_policy" "it" {
  name    = var.prefix
  comment = "Headers for the shop pages"
  custom_headers_config {
    items {
      header   = "X-Shop-Region"
      value    = "north"
      override = false
    }
  }
  security_headers_config {
    strict_transport_security {
      access_control_max_age_sec = 7776000
      include_subdomains         = true
      override                   = true
    }
  }
}
