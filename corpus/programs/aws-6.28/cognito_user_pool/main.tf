resource "aws_cognito_user_pool" "it" {
  name = "customers"
  account_recovery_setting {
    recovery_mechanism {
      name     = "verified_email"
      priority = 1
    }
  }
}
