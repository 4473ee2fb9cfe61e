resource "aws_iam_openid_connect_provider" "it" {
  url             = "https://${var.prefix}.example.com"
  client_id_list  = ["shop"]
  thumbprint_list = ["0123456789abcdef0123456789abcdef01234567"]
}
