resource "google_storage_bucket" "it" {
  name     = var.prefix
  location = "US"
}
