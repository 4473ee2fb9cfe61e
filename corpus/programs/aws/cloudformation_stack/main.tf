resource "aws_cloudformation_stack" "it" {
  name               = var.prefix
  parameters         = { Retention = "7200" }
  timeout_in_minutes = 10
  template_body = jsonencode({
    Parameters = { Retention = { Type = "Number" } }
    Resources = {
      Returns = {
        Type       = "AWS::SQS::Queue"
        Properties = { MessageRetentionPeriod = { Ref = "Retention" } }
      }
    }
  })
  tags = { team = "returns" }
}
