resource "aws_appconfig_application" "main" {
  name = var.prefix
}

resource "aws_appconfig_configuration_profile" "it" {
  application_id = aws_appconfig_application.main.id
  name           = var.prefix
  location_uri   = "hosted"
  description    = "Rental price settings"
  type           = "AWS.Freeform"
  validator {
    type    = "JSON_SCHEMA"
    content = jsonencode({ type = "object", required = ["hourly_rate"] })
  }
}
