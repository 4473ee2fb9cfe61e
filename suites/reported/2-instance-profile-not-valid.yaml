# Report 2: Image Builder, inside a CloudFormation stack, says that an instance profile does not exist,
# though IAM lists it. A race and a wrong name give the same error; only one of them heals.
format: 1
providers: { aws: 6.46.0 }

x-report: &report
  tags: [iam, imagebuilder]
  engines: [terraform, opentofu]
  # AWS's IAM has a lag of its own that no suite can turn off or wait out, and its CloudFormation calls Image Builder out of
  # the proxy's reach. So neither the cases nor their controls mean anything there.
  requires: { cloud: local }

# IAM's own reads catch up quickly, and other services much later.
x-lag: &lag
  iam: { for: 30s, reads: 2s }

x-refused: &refused
  error: ROLLBACK_COMPLETE.*instance profile does not exist

cases:
  - name: late-profile
    <<: *report
    about: The stack rolls back because IAM's write is late. Once it has arrived, a second apply succeeds.
    lag: *lag
    terraform: &stack { dir: programs/image-stack }
    steps:
      - apply
      - assert: &listed { cloud: "iam:GetInstanceProfile", params: { InstanceProfileName: "{{ prefix }}-app" }, exists: true }
      - wait: lag
      - apply
    known: [{ kind: expectation, resource: aws_cloudformation_stack.image }]

  - name: wrong-profile
    <<: *report
    about: The template names a profile that was never made. The error is the same, and waiting does not help.
    lag: *lag
    vars: { suffix: "-profile" }
    terraform: *stack
    steps:
      - apply
      - assert: *listed
      - wait: lag
      - apply: { expect: *refused }
    known: [{ kind: expectation, resource: aws_cloudformation_stack.image }]

  - name: control-no-lag
    <<: *report
    about: With the right name and no lag, the stack is made at once.
    terraform: *stack

  - name: late-profile-native
    <<: *report
    about: Under the same lag the native resource is refused too, but the provider retries until it is not.
    lag: *lag
    terraform: &native |
      module "identity" {
        source = "./programs/instance-profile"
        prefix = var.prefix
      }

      resource "aws_imagebuilder_infrastructure_configuration" "image" {
        name                  = var.prefix
        instance_profile_name = module.identity.profile
      }
    steps:
      - apply
      - assert: { calls: "imagebuilder:CreateInfrastructureConfiguration", at_least: 2 }

  - name: control-native-no-lag
    <<: *report
    about: With no lag its first attempt succeeds.
    terraform: *native
    steps:
      - apply
      - assert: { calls: "imagebuilder:CreateInfrastructureConfiguration", equals: 1 }
