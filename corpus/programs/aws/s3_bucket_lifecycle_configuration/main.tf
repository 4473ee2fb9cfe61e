resource "aws_s3_bucket" "main" {
  bucket = var.prefix
}

resource "aws_s3_bucket_lifecycle_configuration" "it" {
  bucket = aws_s3_bucket.main.id
  rule {
    id     = "age-out-receipts"
    status = "Enabled"
    filter {
      prefix = "receipts/"
    }
    transition {
      days          = 45
      storage_class = "STANDARD_IA"
    }
    expiration {
      days = 400
    }
  }
}
