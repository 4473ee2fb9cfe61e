resource "aws_appconfig_application" "shop" {
  name        = var.prefix
  description = "Feature flags"
}

resource "aws_appconfig_environment" "it" {
  name           = "staging"
  description    = "Before production"
  application_id = aws_appconfig_application.shop.id
}
