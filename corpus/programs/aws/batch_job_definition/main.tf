resource "aws_batch_job_definition" "it" {
  name       = var.prefix
  type       = "container"
  parameters = { period = "month" }
  container_properties = jsonencode({
    image   = "registry.example.com/reports:1.8"
    command = ["report", "Ref::period"]
    resourceRequirements = [
      { type = "VCPU", value = "2" },
      { type = "MEMORY", value = "3072" },
    ]
  })
  retry_strategy {
    attempts = 3
  }
  timeout {
    attempt_duration_seconds = 1200
  }
}
