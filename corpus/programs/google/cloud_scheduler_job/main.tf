resource "google_cloud_scheduler_job" "it" {
  name     = var.prefix
  schedule = "*/8 * * * *"
  http_target {
    uri     = "https://example.com/"
    headers = { "X-Team" = "web" }
  }
}
