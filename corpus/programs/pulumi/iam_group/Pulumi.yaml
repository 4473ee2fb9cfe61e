name: iam-group
runtime: python
