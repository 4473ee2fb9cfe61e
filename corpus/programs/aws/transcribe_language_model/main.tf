resource "aws_transcribe_language_model" "it" {
  model_name      = var.prefix
  base_model_name = "WideBand"
  language_code   = "en-GB"
  input_data_config {
    data_access_role_arn = "arn:aws:iam::123456789012:role/speech"
    s3_uri               = "s3://speech/training/"
  }
}
