resource "aws_cloudwatch_event_connection" "it" {
  name               = var.prefix
  description        = "Calls to the repair workshop"
  authorization_type = "API_KEY"
  auth_parameters {
    api_key {
      key   = "X-Workshop-Key"
      value = "placeholder-value"
    }
    invocation_http_parameters {
      header {
        key   = "X-Depot"
        value = "north"
      }
    }
  }
}
