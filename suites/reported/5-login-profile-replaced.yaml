# Report 5: once the user has changed the password, a refresh makes the login profile due for replacement.
format: 1

x-report: &report
  issue: https://github.com/pulumi/pulumi-aws/issues/3750
  tags: [iam]
  engines: [terraform, opentofu, pulumi]
  terraform: |
    resource "aws_iam_user" "person" {
      name = "${var.prefix}-person"
    }

    resource "aws_iam_user_login_profile" "person" {
      user                    = aws_iam_user.person.name
      password_reset_required = true
    }
  pulumi: |
    import pulumi
    import pulumi_aws as aws

    prefix = pulumi.Config().require("prefix")
    user = aws.iam.User("person", name=f"{prefix}-person")
    aws.iam.UserLoginProfile("person", user=user.name, password_reset_required=True)

x-steps:
  # The flag must really be set first, or clearing it would prove nothing.
  - &flag-is-set
    assert:
      cloud: "iam:GetLoginProfile"
      params: { UserName: "{{ prefix }}-person" }
      path: LoginProfile.PasswordResetRequired
      equals: true
  # IAM clears the flag when the user changes the password.
  - &password-changed
    cloud:
      call: "iam:UpdateLoginProfile"
      params: { UserName: "{{ prefix }}-person", Password: An0ther-passw0rd, PasswordResetRequired: false }
      keep: true

cases:
  - name: replaced-on-5-45
    <<: *report
    about: The provider reads the cleared flag back into state, and a change of that flag forces replacement.
    providers: { aws: 5.45.0 }
    steps:
      - apply
      - *flag-is-set
      - *password-changed
      - refresh
      - plan: { expect: { actions: { aws_iam_user_login_profile.person: replace } } }
      # Pulumi makes the replacement before it deletes the old profile.
      - apply: { expect: { pulumi: { error: EntityAlreadyExists }, default: success } }
    known: [{ kind: unstable-plan, resource: aws_iam_user_login_profile.person }]

  - name: password-changed
    <<: *report
    about: The same steps on any version. It fails with --provider aws=5.45.0, and passes from 5.46.0.
    steps: [apply, *flag-is-set, *password-changed, refresh, plan, apply]

  - name: control-password-unchanged
    <<: *report
    about: With the password left alone, no version plans anything.
    steps: [apply, *flag-is-set, refresh, plan, apply]

  - name: control-unchanged-on-5-45
    <<: *report
    about: Nor does the version that has the bug.
    providers: { aws: 5.45.0 }
    steps: [apply, *flag-is-set, refresh, plan, apply]
