resource "aws_s3_bucket" "it" {
  bucket = "shop-pictures"
}

resource "aws_s3_bucket_cors_configuration" "it" {
  bucket = aws_s3_bucket.it.id
  cors_rule {
    id              = "shop"
    allowed_methods = ["GET"]
    allowed_origins = ["https://shop.example.com"]
  }
}
