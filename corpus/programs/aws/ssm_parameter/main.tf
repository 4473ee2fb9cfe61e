resource "aws_ssm_parameter" "it" {
  name           = "/${var.prefix}/colour"
  type           = "String"
  insecure_value = "green"
  description    = "The colour of the banner"
}
