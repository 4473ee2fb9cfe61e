resource "aws_s3_bucket" "main" {
  bucket = var.prefix
}

resource "aws_backup_report_plan" "it" {
  name        = replace(var.prefix, "-", "_")
  description = "Daily summary of backup jobs"
  report_delivery_channel {
    s3_bucket_name = aws_s3_bucket.main.bucket
    s3_key_prefix  = "summaries"
    formats        = ["CSV", "JSON"]
  }
  report_setting {
    report_template = "BACKUP_JOB_REPORT"
  }
}
