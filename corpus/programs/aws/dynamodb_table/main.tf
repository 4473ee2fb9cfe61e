resource "aws_dynamodb_table" "it" {
  name         = var.prefix
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "order_id"
  attribute {
    name = "order_id"
    type = "S"
  }
  attribute {
    name = "customer_id"
    type = "S"
  }
  global_secondary_index {
    name               = "by-customer"
    hash_key           = "customer_id"
    projection_type    = "INCLUDE"
    non_key_attributes = ["total", "placed_at"]
  }
}
