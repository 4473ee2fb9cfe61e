resource "aws_kms_key" "it" {}

resource "aws_kms_alias" "it" {
  name          = "alias/invoices"
  target_key_id = aws_kms_key.it.id
}
