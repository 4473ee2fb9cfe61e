# Programs whose configuration differs on every plan.
cases:
  - name: through-a-local
    terraform: |
      locals { now = timestamp() }
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { at = local.now }
      }
  - name: through-a-module
    terraform: |
      module "user" {
        for_each = toset(["a.b"])
        source   = "./user"
        name     = var.prefix
        note     = uuid()
      }
  - name: through-another-resource
    terraform: |
      resource "terraform_data" "run" { input = uuid() }
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { run = terraform_data.run.output }
      }
  - name: in-default-tags
    terraform: |
      provider "aws" {
        default_tags { tags = { run = uuid() } }
      }
      resource "aws_iam_user" "u" { name = var.prefix }
  - name: control
    terraform: |
      resource "aws_iam_user" "u" {
        name = var.prefix
        tags = { note = "this text mentions timestamp()" }
      }
