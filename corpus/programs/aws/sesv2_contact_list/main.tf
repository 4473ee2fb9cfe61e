resource "aws_sesv2_contact_list" "it" {
  contact_list_name = var.prefix
  description       = "Riders who asked for news"
  topic {
    topic_name                  = "dock-closures"
    display_name                = "Dock closures"
    description                 = "Planned works near your docks"
    default_subscription_status = "OPT_IN"
  }
}
