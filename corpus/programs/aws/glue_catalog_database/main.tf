resource "aws_glue_catalog_database" "it" {
  name         = replace(var.prefix, "-", "_")
  description  = "Raw events"
  location_uri = "s3://events/raw"
  parameters   = { owner = "data" }
}
