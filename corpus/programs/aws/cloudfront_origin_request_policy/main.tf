resource "aws_cloudfront_origin_request_policy" "it" {
  name    = var.prefix
  comment = "Pass the locale to the origin"
  cookies_config {
    cookie_behavior = "none"
  }
  headers_config {
    header_behavior = "whitelist"
    headers {
      items = ["Accept-Language", "Referer"]
    }
  }
  query_strings_config {
    query_string_behavior = "whitelist"
    query_strings {
      items = ["city"]
    }
  }
}
