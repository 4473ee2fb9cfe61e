resource "aws_amplify_app" "it" {
  name                  = var.prefix
  description           = "Bike rental storefront"
  platform              = "WEB"
  environment_variables = { STAGE = "preview", CURRENCY = "EUR" }
  custom_rule {
    source = "/old-fleet"
    target = "/bikes"
    status = "301"
  }
}
