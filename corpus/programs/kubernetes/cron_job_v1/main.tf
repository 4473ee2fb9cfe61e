resource "kubernetes_cron_job_v1" "it" {
  metadata {
    name = var.prefix
  }
  spec {
    schedule           = "25 2 * * *"
    suspend            = true
    concurrency_policy = "Forbid"
    job_template {
      metadata {}
      spec {
        backoff_limit = 3
        template {
          metadata {}
          spec {
            restart_policy = "OnFailure"
            container {
              name  = "export"
              image = "registry.example.com/trip-export:3.2"
              args  = ["--since", "24h"]
            }
          }
        }
      }
    }
  }
}
