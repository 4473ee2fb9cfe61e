resource "aws_batch_scheduling_policy" "it" {
  name = var.prefix
  fair_share_policy {
    compute_reservation = 10
    share_decay_seconds = 1800
    share_distribution {
      share_identifier = "billing"
      weight_factor    = 0.5
    }
  }
}
