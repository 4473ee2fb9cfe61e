# Programs that pass on AWS, and that moto alone gets wrong.
providers: { aws: 5.46.0 }
cases:
  - name: drops-a-tag
    terraform: |
      resource "aws_vpc_dhcp_options" "o" {
        domain_name = "example.test"
        tags        = { Name = var.prefix }
      }
  - name: keeps-a-deleted-object
    terraform: |
      resource "aws_datapipeline_pipeline" "p" { name = var.prefix }
  - name: leaves-a-member-out
    terraform: |
      resource "aws_media_package_channel" "c" { channel_id = var.prefix }
  - name: answers-in-the-wrong-type
    terraform: |
      resource "aws_appmesh_mesh" "m" { name = var.prefix }
  - name: a-key-that-state-spells-otherwise
    terraform: |
      resource "aws_s3_bucket" "b" { bucket = var.prefix }
      resource "aws_s3_object" "o" {
        for_each = toset(["./a", "./b"])
        bucket   = aws_s3_bucket.b.id
        key      = each.key
        content  = "x"
      }
  - name: an-object-of-a-global-service
    terraform: |
      resource "aws_networkmanager_global_network" "n" {}
      resource "aws_networkmanager_site" "s" { global_network_id = aws_networkmanager_global_network.n.id }
