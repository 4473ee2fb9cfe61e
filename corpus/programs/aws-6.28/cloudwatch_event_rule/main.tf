resource "aws_cloudwatch_event_rule" "it" {
  name          = "orders"
  event_pattern = jsonencode({ source = ["shop.orders"], detail = { state = ["paid"] } })
}
