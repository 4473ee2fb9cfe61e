resource "aws_kms_key" "data" {
  description             = "Encrypts orders"
  deletion_window_in_days = 7
}

resource "aws_kms_alias" "it" {
  name          = "alias/${var.prefix}"
  target_key_id = aws_kms_key.data.key_id
}
