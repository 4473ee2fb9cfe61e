# The faults that are Google Cloud's own, each with its control. They run in the sandbox.
format: 1
providers: { google: 7.33.0 }

# A policy is written whole, so no call shows which member a resource stands for.
catalog:
  topic-member:
    global: true
    read:
      call: google:pubsub.v1.projects.topics.getIamPolicy
      params: { projectsId: stackquake-project, topicsId: "{{ topic }}" }
      at: "bindings[].members[] | [?@ == '{{ member }}'] | [0]"
    resources:
      google_pubsub_topic_iam_member: { key: { topic: "split(topic, '/')[-1]", member: member } }

x-repository: &repository
  terraform: |
    resource "google_artifact_registry_repository" "it" {
      repository_id = var.prefix
      format        = "DOCKER"
    }
x-network: &network
  terraform: |
    resource "google_compute_network" "it" { name = var.prefix }
x-members: &members
  setup:
    terraform: |
      resource "google_pubsub_topic" "it" { name = var.prefix }
  terraform: |
    variable "user" {}
    resource "google_pubsub_topic_iam_member" "it" {
      topic  = var.prefix
      role   = "roles/pubsub.viewer"
      member = "user:${var.user}@example.com"
    }
x-two-members: &two-members
  assert:
    cloud: google:pubsub.v1.projects.topics.getIamPolicy
    params: { projectsId: stackquake-project, topicsId: "{{ prefix }}" }
    path: length(bindings[0].members)
    equals: 2
x-account: &account
  terraform: |
    resource "google_service_account" "it" { account_id = var.prefix }

cases:
  - name: failed-operation/control
    <<: *repository
    about: The create's operation fails and has made nothing, so the next apply makes the repository.
    steps:
      - apply:
          faults: [{ call: "google:artifactregistry.v1.*.repositories.create", do: fail, when: before }]
          expect: failure

  - name: failed-operation/after-the-work
    <<: *repository
    about: The create's operation fails, and leaves its repository behind.
    steps:
      - apply:
          faults: [{ call: "google:artifactregistry.v1.*.repositories.create", do: fail }]
          expect: failure
    known: orphan # The provider clears the resource's id whenever the wait fails.

  - name: failed-operation/compute
    <<: *network
    about: Compute reports a failed operation in a style of its own.
    steps:
      - apply:
          faults: [{ call: "google:compute.v1.networks.insert", do: fail, when: before, message: no room }]
          expect: { error: no room }

  - name: killed-while-polling/control
    <<: *network
    about: An operation that takes a minute is waited for.
    steps:
      - apply:
          faults: [{ call: "google:compute.v1.networks.insert", do: stall, by: 1m }]
          expect: success

  - name: killed-while-polling/create
    <<: *network
    about: The apply is killed while it polls the create's operation.
    steps:
      - apply:
          faults: [{ call: "google:compute.v1.globalOperations.get", do: kill }]
    known: orphan # The engine saves nothing until the provider has returned.

  - name: two-policy-writers/control
    <<: *members
    about: Two stacks each add a member, one after the other.
    steps:
      - apply: { stack: a, vars: { user: a } }
      - apply: { stack: b, vars: { user: b } }
      - *two-members

  - name: two-policy-writers/at-once
    <<: *members
    about: Both write with the same etag, so one is refused, reads again, and keeps the other's member.
    steps:
      - parallel:
          branches:
            - apply: { stack: a, vars: { user: a } }
            - apply: { stack: b, vars: { user: b } }
          faults: [{ call: "google:pubsub.v1.projects.topics.setIamPolicy", do: barrier }]
          expect: success
      - *two-members
      - assert: { calls: "google:pubsub.v1.projects.topics.setIamPolicy", equals: 3 }

  - name: unseen-service-account/control
    <<: *account
    about: A new service account that is not found at first is waited for.
    steps:
      - apply:
          faults: [{ call: "google:iam.v1.projects.serviceAccounts.get", do: stale, times: 3 }]
          expect: success

  - name: unseen-service-account/in-a-refresh
    <<: *account
    about: A refresh just after the create does not find the account.
    steps:
      - apply
      - refresh:
          faults: [{ call: "google:iam.v1.projects.serviceAccounts.get", do: stale, times: all }]
    known: orphan # The provider drops the account from state at the first 404.
