resource "aws_iam_openid_connect_provider" "login" {
  url             = "https://${var.prefix}.example.test"
  client_id_list  = ["web", "mobile", "desktop"]
  thumbprint_list = ["0123456789012345678901234567890123456789"]
}
