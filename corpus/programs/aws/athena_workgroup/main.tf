resource "aws_s3_bucket" "main" {
  bucket = var.prefix
}

resource "aws_athena_workgroup" "it" {
  name        = var.prefix
  description = "Sales reports"
  configuration {
    bytes_scanned_cutoff_per_query = 524288000
    result_configuration {
      output_location = "s3://${aws_s3_bucket.main.bucket}/answers/"
    }
  }
}
