variable "repository" {
  description = "The GitHub repository that may assume the role, as OWNER@ID/NAME@ID or as OWNER/NAME."
  type        = string

  validation {
    condition     = can(regex("^([\\w.-]+/[\\w.-]+|[\\w.-]+@\\d+/[\\w.-]+@\\d+)$", var.repository))
    error_message = "Name one repository as OWNER@ID/NAME@ID or as OWNER/NAME, with no wildcard."
  }
}

variable "branch" {
  description = "The branch whose workflows may assume the role. Scheduled workflows run on the default branch."
  type        = string
  default     = "main"
}

variable "name" {
  description = "The role's name. Its boundary is NAME-boundary."
  type        = string
  default     = "stackquake-sandbox"

  validation {
    condition     = !startswith(lower(var.name), "sq-")
    error_message = "Names that start with sq- belong to the cases."
  }
}

variable "regions" {
  description = "The regions that the role may use."
  type        = list(string)
  default     = ["us-east-1"]

  validation {
    condition     = length(var.regions) > 0
    error_message = "List at least one region."
  }
}

variable "create_oidc_provider" {
  description = "False if the account already has GitHub's OIDC provider: it can hold only one."
  type        = bool
  default     = true
}

variable "extra_actions" {
  description = "Actions to allow beyond those of the built-in catalog, such as `ecr:*`."
  type        = list(string)
  default     = []

  validation {
    condition = alltrue([
      for action in var.extra_actions : can(regex("^[a-z0-9-]+:", action)) && !can(regex("^(iam|sts):", action))
    ])
    error_message = "Write each action as service:Action. IAM and STS cannot be widened."
  }
}

variable "require_boundary" {
  description = "Refuse to create a role or a user that lacks the boundary. Programs must then set it."
  type        = bool
  default     = false
}
