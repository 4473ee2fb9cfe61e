resource "aws_s3_bucket" "main" {
  bucket = var.prefix
}

resource "aws_s3_bucket_website_configuration" "it" {
  bucket = aws_s3_bucket.main.id
  index_document {
    suffix = "home.html"
  }
  error_document {
    key = "missing.html"
  }
  routing_rule {
    condition {
      key_prefix_equals = "sale/"
    }
    redirect {
      replace_key_prefix_with = "offers/"
    }
  }
}
