resource "aws_s3_bucket" "main" {
  bucket = var.prefix
}

resource "aws_s3_bucket_intelligent_tiering_configuration" "it" {
  bucket = aws_s3_bucket.main.id
  name   = "old-trips"
  status = "Enabled"
  filter {
    prefix = "trips/"
    tags   = { settled = "yes" }
  }
  tiering {
    access_tier = "ARCHIVE_ACCESS"
    days        = 100
  }
  tiering {
    access_tier = "DEEP_ARCHIVE_ACCESS"
    days        = 400
  }
}
