resource "aws_ses_template" "it" {
  name    = var.prefix
  subject = "Order {{number}} is on its way"
  html    = "<p>Your parcel should arrive on {{day}}.</p>"
  text    = "Your parcel should arrive on {{day}}."
}
