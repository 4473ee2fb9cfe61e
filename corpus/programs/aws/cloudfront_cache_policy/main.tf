resource "aws_cloudfront_cache_policy" "it" {
  name        = var.prefix
  comment     = "Images"
  default_ttl = 60
  max_ttl     = 600
  min_ttl     = 1
  parameters_in_cache_key_and_forwarded_to_origin {
    cookies_config {
      cookie_behavior = "none"
    }
    headers_config {
      header_behavior = "none"
    }
    query_strings_config {
      query_string_behavior = "whitelist"
      query_strings {
        items = ["size"]
      }
    }
  }
}
