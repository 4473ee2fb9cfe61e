resource "aws_iot_thing_group" "it" {
  name = var.prefix
  tags = { team = "docks" }
  properties {
    description = "Smart locks in the north depot"
    attribute_payload {
      attributes = { depot = "north", model = "lk4" }
    }
  }
}
