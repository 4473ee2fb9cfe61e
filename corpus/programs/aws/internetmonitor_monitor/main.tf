resource "aws_internetmonitor_monitor" "it" {
  monitor_name                  = var.prefix
  traffic_percentage_to_monitor = 10
}
