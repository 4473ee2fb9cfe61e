resource "aws_s3_bucket" "site" {
  bucket = var.prefix
}

resource "aws_s3_bucket_cors_configuration" "it" {
  bucket = aws_s3_bucket.site.id
  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://shop.example.test"]
    max_age_seconds = 600
  }
}
