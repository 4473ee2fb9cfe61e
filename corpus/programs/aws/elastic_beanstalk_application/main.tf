resource "aws_elastic_beanstalk_application" "it" {
  name        = var.prefix
  description = "Back office for the depots"
  tags        = { team = "depots", stage = "test" }
}
