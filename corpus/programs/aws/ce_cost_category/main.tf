resource "aws_ce_cost_category" "it" {
  name          = var.prefix
  rule_version  = "CostCategoryExpression.v1"
  default_value = "Unassigned"
  rule {
    type  = "REGULAR"
    value = "Rentals"
    rule {
      tags {
        key           = "team"
        values        = ["rentals", "docks"]
        match_options = ["EQUALS"]
      }
    }
  }
}
