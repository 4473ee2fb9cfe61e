resource "aws_iot_thing_type" "it" {
  name = var.prefix
  properties {
    description           = "Door sensors"
    searchable_attributes = ["floor"]
  }
}
