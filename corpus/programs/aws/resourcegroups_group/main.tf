resource "aws_resourcegroups_group" "it" {
  name        = var.prefix
  description = "Billing"
  resource_query {
    query = jsonencode({ ResourceTypeFilters = ["AWS::AllSupported"], TagFilters = [{ Key = "team", Values = ["billing"] }] })
  }
}
