resource "aws_cloudfront_function" "it" {
  name    = var.prefix
  runtime = "cloudfront-js-2.0"
  comment = "Lower-case every path"
  publish = true
  code    = "function handler(e) { e.request.uri = e.request.uri.toLowerCase(); return e.request }"
}
