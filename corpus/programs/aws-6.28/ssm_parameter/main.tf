resource "aws_ssm_parameter" "it" {
  name  = "/shop/banner"
  type  = "SecureString"
  value = "made-up-value"
  tags  = { team = "shop" }
}
