resource "google_artifact_registry_repository" "it" {
  repository_id = var.prefix
  format        = "DOCKER"
  description = "one"
}
