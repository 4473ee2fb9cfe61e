# Fails with --provider aws=5.45.0, and passes with 5.46.0.
format: 1

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/36926
  terraform: |
    resource "aws_iam_user" "person" { name = var.prefix }

    resource "aws_iam_user_login_profile" "person" {
      user                    = aws_iam_user.person.name
      password_reset_required = true
    }

cases:
  - name: password-changed
    <<: *report
    about: A flag that the user cleared by changing the password makes the profile due for replacement.
    steps:
      - apply
      - cloud:
          call: "iam:UpdateLoginProfile"
          params: { UserName: "{{ prefix }}", PasswordResetRequired: false }
          keep: true

  - name: control
    <<: *report
    about: With the password left alone, nothing is planned.
