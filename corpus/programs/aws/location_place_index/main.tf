resource "aws_location_place_index" "it" {
  index_name  = var.prefix
  data_source = "Esri"
  description = "Addresses of the docks"
  data_source_configuration {
    intended_use = "Storage"
  }
}
