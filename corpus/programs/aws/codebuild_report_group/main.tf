resource "aws_codebuild_report_group" "it" {
  name           = var.prefix
  type           = "CODE_COVERAGE"
  delete_reports = true
  tags           = { team = "rentals" }
  export_config {
    type = "NO_EXPORT"
  }
}
