resource "aws_athena_workgroup" "it" {
  name = "reports"
  tags = { team = "finance" }
  configuration {
    result_configuration {
      encryption_configuration {
        encryption_option = "SSE_S3"
      }
    }
  }
}
