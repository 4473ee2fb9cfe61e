output "role_arn" {
  description = "For the repository variable STACKQUAKE_ROLE."
  value       = aws_iam_role.sandbox.arn
}

output "account" {
  description = "For the repository variable STACKQUAKE_ACCOUNT."
  value       = data.aws_caller_identity.current.account_id
}

output "boundary_arn" {
  description = "For the `permissions_boundary` of the programs' roles and users, under `require_boundary`."
  value       = aws_iam_policy.boundary.arn
}
