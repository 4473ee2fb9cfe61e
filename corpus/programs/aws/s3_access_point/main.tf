resource "aws_s3_bucket" "site" {
  bucket = var.prefix
}

resource "aws_s3_access_point" "it" {
  name   = var.prefix
  bucket = aws_s3_bucket.site.id
}
