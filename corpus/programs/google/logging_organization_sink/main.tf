resource "google_logging_organization_sink" "it" {
  name             = var.prefix
  org_id           = "100000000001"
  destination      = "storage.googleapis.com/logs"
  include_children = false
}
