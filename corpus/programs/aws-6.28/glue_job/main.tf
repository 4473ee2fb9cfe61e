resource "aws_glue_job" "it" {
  name     = "nightly"
  role_arn = "arn:aws:iam::123456789012:role/glue"
  command {
    script_location = "s3://scripts/nightly.py"
  }
  execution_property {
    max_concurrent_runs = 2
  }
}
