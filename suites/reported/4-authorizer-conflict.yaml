# Report 4: `aws_api_gateway_authorizer`, given an HTTP API's id, hangs on 409 ConflictException.
format: 1
providers: { aws: 6.46.0 }

x-report: &report
  issue: https://github.com/hashicorp/terraform-provider-aws/issues/33986
  tags: [apigateway]
  engines: [terraform, opentofu]

x-conflict: &conflict
  call: "apigateway:CreateAuthorizer"
  do: error
  code: ConflictException
  # The provider decides whether to retry by this text, so it is the service's own.
  message: Unable to complete operation due to concurrent modification. Please try again later.

x-vars: &vars
  uri: "arn:aws:apigateway:{{ region }}:lambda:path/2015-03-31/functions/arn:aws:lambda:{{ region }}:{{ account }}:function:gate/invocations"

cases:
  - name: conflict-for-ever
    <<: *report
    about: >
      API Gateway answers 409 to a REST authorizer on an HTTP API. That can never succeed, but the
      provider takes it for a passing conflict and goes on retrying, with no word to the user.
    vars: *vars
    terraform: |
      resource "aws_apigatewayv2_api" "api" {
        name          = var.prefix
        protocol_type = "HTTP"
      }

      resource "aws_api_gateway_authorizer" "gate" {
        name           = "gate"
        rest_api_id    = aws_apigatewayv2_api.api.id
        type           = "REQUEST"
        authorizer_uri = var.uri
      }
    steps:
      - apply:
          faults: [{ <<: *conflict, times: all }]
          timeout: 30s
      - assert: { calls: "apigateway:CreateAuthorizer", at_least: 3 }
    # The program is wrong, so no later apply could converge.
    settle: false
    known: [{ kind: hang, resource: aws_api_gateway_authorizer.gate }]

  - name: conflict-twice
    <<: *report
    about: When the conflict really does pass, the same retries are what makes the apply succeed.
    vars: *vars
    terraform: |
      resource "aws_api_gateway_rest_api" "api" {
        name = var.prefix
      }

      resource "aws_api_gateway_authorizer" "gate" {
        name           = "gate"
        rest_api_id    = aws_api_gateway_rest_api.api.id
        type           = "REQUEST"
        authorizer_uri = var.uri
      }
    steps:
      - apply:
          faults: [{ <<: *conflict, times: 2 }]
          expect: success
      - assert: { calls: "apigateway:CreateAuthorizer", equals: 3 }

  - name: control-v2-authorizer
    <<: *report
    about: The right resource for an HTTP API never makes the call that conflicts.
    vars: *vars
    terraform: |
      resource "aws_apigatewayv2_api" "api" {
        name          = var.prefix
        protocol_type = "HTTP"
      }

      resource "aws_apigatewayv2_authorizer" "gate" {
        name                              = "gate"
        api_id                            = aws_apigatewayv2_api.api.id
        authorizer_type                   = "REQUEST"
        authorizer_uri                    = var.uri
        authorizer_payload_format_version = "2.0"
        identity_sources                  = ["$request.header.Authorization"]
      }
    steps:
      - apply
      - assert: { calls: "apigateway:CreateAuthorizer", equals: 0 }

  - name: mappings-at-once
    <<: *report
    about: >
      API Gateway takes one change to a domain at a time. Of mappings that are created at once, those that
      overlap the first are refused. This conflict does pass, so the same retries succeed.
    # On AWS the domain would need a real certificate.
    requires: { cloud: local }
    terraform: { dir: programs/mappings }
    steps:
      - apply:
          faults:
            - { call: "apigatewayv2:CreateApiMapping", do: barrier, count: 3 }
            - { <<: *conflict, call: "apigatewayv2:CreateApiMapping", do: conflict, times: all }
          expect: success
      - assert: { calls: "apigatewayv2:CreateApiMapping", at_least: 5 }

  - name: control-mappings-without-conflict
    <<: *report
    about: With the overlap and no conflict, each takes one attempt.
    requires: { cloud: local }
    terraform: { dir: programs/mappings }
    steps:
      - apply:
          faults:
            - { call: "apigatewayv2:CreateApiMapping", do: barrier, count: 3 }
          expect: success
      - assert: { calls: "apigatewayv2:CreateApiMapping", equals: 3 }
