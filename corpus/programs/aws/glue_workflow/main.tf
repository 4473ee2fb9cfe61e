resource "aws_glue_workflow" "it" {
  name                   = var.prefix
  description            = "Nightly trip roll-up"
  max_concurrent_runs    = 2
  default_run_properties = { city = "ghent", window = "24h" }
}
