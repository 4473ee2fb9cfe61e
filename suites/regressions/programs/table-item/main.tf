resource "aws_dynamodb_table" "stock" {
  name         = var.prefix
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_dynamodb_table_item" "shirt" {
  table_name = aws_dynamodb_table.stock.name
  hash_key   = "id"
  item       = jsonencode({ id = { S = "shirt" }, colour = { S = "red" }, size = { S = "large" } })
}
