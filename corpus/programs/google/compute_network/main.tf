resource "google_compute_network" "it" {
  name                         = var.prefix
  bgp_best_path_selection_mode = "STANDARD"
  bgp_always_compare_med       = true
}
