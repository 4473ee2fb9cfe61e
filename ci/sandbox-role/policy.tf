locals {
  # The built-in catalog's services. Those that can run code get only the calls for the catalog's types.
  services = [
    "apigateway:*", "dynamodb:*", "kms:*", "logs:*", "s3:*", "secretsmanager:*", "sns:*", "sqs:*",

    # Cloud Control's actions are CloudFormation's `*Resource`.
    "cloudformation:Describe*", "cloudformation:Get*", "cloudformation:List*", "cloudformation:*Resource",
    "cloudformation:CancelResourceRequest", "cloudformation:CreateStack", "cloudformation:UpdateStack",
    "cloudformation:DeleteStack",

    "ec2:Describe*", "ec2:CreateTags", "ec2:DeleteTags", "ec2:CreateVpc", "ec2:DeleteVpc", "ec2:ModifyVpcAttribute",
    "ec2:CreateSubnet", "ec2:DeleteSubnet", "ec2:ModifySubnetAttribute", "ec2:*SecurityGroup*", "ec2:*RouteTable",
    "ec2:CreateRoute", "ec2:DeleteRoute",

    "imagebuilder:*InfrastructureConfiguration*", "imagebuilder:ListTagsForResource", "imagebuilder:TagResource",
    "imagebuilder:UntagResource",

    "ssm:*Parameter*", "ssm:AddTagsToResource", "ssm:RemoveTagsFromResource", "ssm:ListTagsForResource",
  ]

  # Every case's prefix starts with `sq-`. An ARN has the object's path before its name.
  case_objects = flatten([
    for kind in ["role", "user", "group", "policy", "instance-profile"] :
    ["${local.iam}:${kind}/sq-*", "${local.iam}:${kind}/*/sq-*"]
  ])

  allowed = [
    { Sid = "Services", Effect = "Allow", Action = concat(local.services, var.extra_actions), Resource = "*" },
    {
      Sid      = "GuardAndSweep"
      Effect   = "Allow"
      Action   = "iam:ListAccountAliases"
      Resource = "*"
    },
    { Sid = "ReadIam", Effect = "Allow", Action = ["iam:Get*", "iam:List*"], Resource = "*" },
    { Sid = "WriteCaseObjects", Effect = "Allow", Action = "iam:*", Resource = local.case_objects },
  ]

  denied = [
    {
      Sid      = "OwnSetUp"
      Effect   = "Deny"
      Resource = [local.role_arn, local.boundary_arn, local.oidc_arn]
      Action = [
        "iam:Add*", "iam:Attach*", "iam:Create*", "iam:Delete*", "iam:Detach*", "iam:PassRole", "iam:Put*",
        "iam:Remove*", "iam:Set*", "iam:Tag*", "iam:Untag*", "iam:Update*",
      ]
    },
    {
      Sid      = "AccountAndBilling"
      Effect   = "Deny"
      Resource = "*"
      Action = [
        "organizations:*", "account:*", "aws-portal:*", "billing:*", "budgets:*", "ce:*", "consolidatedbilling:*",
        "cur:*", "invoicing:*", "payments:*", "purchase-orders:*", "tax:*",
      ]
    },
    {
      Sid       = "OtherRegions"
      Effect    = "Deny"
      NotAction = ["iam:*", "sts:GetCallerIdentity", "s3:ListAllMyBuckets"]
      Resource  = "*"
      Condition = { StringNotEquals = { "aws:RequestedRegion" = var.regions } }
    },
    # A case's role can have any policy, so this one may not become it,
    { Sid = "AssumeRoles", Effect = "Deny", Action = "sts:AssumeRole", Resource = "*" },
    # nor have a service act as it. Instance profiles need these two, and no instance or image can be started.
    {
      Sid       = "PassRoles"
      Effect    = "Deny"
      Action    = "iam:PassRole"
      Resource  = "*"
      Condition = { StringNotEquals = { "iam:PassedToService" = ["ec2.amazonaws.com", "imagebuilder.amazonaws.com"] } }
    },
  ]

  # Under `require_boundary`.
  inherited = [
    {
      Sid       = "UnboundedPrincipals"
      Effect    = "Deny"
      Action    = ["iam:CreateRole", "iam:CreateUser", "iam:Put*PermissionsBoundary"]
      Resource  = "*"
      Condition = { StringNotEquals = { "iam:PermissionsBoundary" = local.boundary_arn } }
    },
    { Sid = "RemoveBoundaries", Effect = "Deny", Action = "iam:Delete*PermissionsBoundary", Resource = "*" },
  ]
}
