# Bugs of the Kubernetes provider that need no fault, on a real server. A case fails once its bug looks fixed.
# docs/live-bugs.md gives the causes.
format: 1
providers: { kubernetes: 3.1.0 }

x-case: &case { engines: [terraform] }

cases:
  - <<: *case
    name: reclaim-policy-changed
    about: A storage class's `reclaim_policy` forces no replacement, and the update does not send it.
    terraform: &class |
      resource "kubernetes_storage_class_v1" "app" {
        metadata { name = var.prefix }
        storage_provisioner = "example.com/disk"
        reclaim_policy      = var.policy
      }
    vars: { policy: Delete }
    steps:
      - apply
      - apply: { vars: { policy: Retain }, compare: true }
    settle: false
    known: [{ kind: residue, resource: kubernetes_storage_class_v1.app }]

  - <<: *case
    name: control-reclaim-policy-created
    about: The create sends it.
    terraform: *class
    vars: { policy: Retain }

  - <<: *case
    name: ingress-controller-changed
    about: An ingress class's controller is immutable, but the provider plans an update, which always fails.
    terraform: &ingress |
      resource "kubernetes_ingress_class_v1" "app" {
        metadata { name = var.prefix }
        spec { controller = "example.com/${var.controller}" }
      }
    vars: { controller: red }
    steps:
      - apply
      - apply: { vars: { controller: blue }, compare: true, expect: clean }
    settle: false
    known: [{ kind: residue, resource: kubernetes_ingress_class_v1.app }]

  - <<: *case
    name: control-ingress-class-replaced
    about: The same change succeeds as a replacement.
    terraform: *ingress
    vars: { controller: red }
    steps:
      - apply
      - apply: { vars: { controller: blue }, replace: [kubernetes_ingress_class_v1.app] }

  - <<: *case
    name: paused-deployment
    about: The read does not set `paused`, so the plan of a paused deployment is never empty.
    terraform: &deployment |
      resource "kubernetes_deployment_v1" "app" {
        metadata { name = var.prefix }
        wait_for_rollout = false
        spec {
          paused = var.paused
          selector { match_labels = { app = var.prefix } }
          template {
            metadata { labels = { app = var.prefix } }
            spec {
              container {
                name  = "app"
                image = "app"
              }
            }
          }
        }
      }
    vars: { paused: true }
    known: [{ kind: unstable-plan, resource: kubernetes_deployment_v1.app }]

  - <<: *case
    name: control-running-deployment
    about: If it is not paused, the plan is empty.
    terraform: *deployment
    vars: { paused: false }

  - <<: *case
    name: job-ttl-changed
    about: The update of a job does not send `ttl_seconds_after_finished`.
    terraform: &job |
      resource "kubernetes_job_v1" "app" {
        metadata { name = var.prefix }
        spec {
          ttl_seconds_after_finished = 3600
          template {
            metadata {}
            spec {
              container {
                name  = "app"
                image = "app"
              }
            }
          }
        }
      }
    steps:
      - apply
      - apply: { edit: { resource: kubernetes_job_v1.app, set: { spec.0.ttl_seconds_after_finished: "7200" } }, compare: true }
    settle: false
    known: [{ kind: residue, resource: kubernetes_job_v1.app }]

  - <<: *case
    name: control-job-backoff-changed
    about: It sends `backoff_limit`.
    terraform: *job
    steps:
      - apply
      - apply: { edit: { resource: kubernetes_job_v1.app, set: { spec.0.backoff_limit: "3" } }, compare: true }

  - <<: *case
    name: backoff-per-index-dropped
    about: Unless the jobs are indexed, `backoff_limit_per_index` is neither refused nor sent, so every plan replaces the cron job.
    terraform: &cron |
      resource "kubernetes_cron_job_v1" "app" {
        metadata { name = var.prefix }
        spec {
          schedule = "0 0 1 1 *"
          job_template {
            metadata {}
            spec {
              completion_mode         = var.mode
              backoff_limit_per_index = 2
              template {
                metadata {}
                spec {
                  container {
                    name  = "app"
                    image = "app"
                  }
                }
              }
            }
          }
        }
      }
    vars: { mode: NonIndexed }
    known: [{ kind: unstable-plan, resource: kubernetes_cron_job_v1.app }]

  - <<: *case
    name: control-indexed-jobs
    about: For indexed jobs, it is sent.
    terraform: *cron
    vars: { mode: Indexed }

  - <<: *case
    name: limit-range-with-no-limits
    about: The read drops a `spec` that has no limits, so every plan adds it.
    terraform: &range |
      resource "kubernetes_limit_range_v1" "app" {
        metadata { name = var.prefix }
        spec {
          limit {
            type = "PersistentVolumeClaim"
            max  = { storage = "1Gi" }
          }
        }
      }
    steps:
      - apply: { edit: { resource: kubernetes_limit_range_v1.app, remove: spec.0.limit } }
    known: [{ kind: unstable-plan, resource: kubernetes_limit_range_v1.app }]

  - <<: *case
    name: control-limit-range-with-a-limit
    about: With a limit, the plan is empty.
    terraform: *range

  - <<: *case
    name: empty-limit
    about: An empty `limit` block panics.
    terraform: *range
    steps:
      - apply:
          edit: { resource: kubernetes_limit_range_v1.app, remove: [spec.0.limit.0.type, spec.0.limit.0.max] }
          expect: clean
    settle: false
    known: [{ kind: crash }]

  - <<: *case
    name: control-limit-with-a-type
    about: A block that has only a type applies.
    terraform: *range
    steps:
      - apply: { edit: { resource: kubernetes_limit_range_v1.app, remove: spec.0.limit.0.max, set: { spec.0.limit.0.type: '"Pod"' } } }

  - <<: *case
    name: empty-policy-type
    about: An empty string among a network policy's types panics.
    terraform: &network |
      resource "kubernetes_network_policy_v1" "app" {
        metadata { name = var.prefix }
        spec {
          pod_selector {}
          policy_types = ["Ingress", var.type]
        }
      }
    vars: { type: "" }
    steps: [apply: { expect: clean }]
    settle: false
    known: [{ kind: crash }]

  - <<: *case
    name: control-policy-type
    about: With a type in its place, it applies.
    terraform: *network
    vars: { type: Egress }

  - <<: *case
    name: secret-imported
    about: The importer leaves out the default of `wait_for_service_account_token`, so an imported secret plans an update.
    terraform: &secret |
      resource "kubernetes_secret_v1" "app" {
        metadata { name = var.prefix }
      }
    steps:
      - apply
      - import: { address: kubernetes_secret_v1.app, id: "default/{{ prefix }}", afresh: true }
      - plan: { expect: empty }
    known: [{ kind: expectation }]

  - <<: *case
    name: control-config-map-imported
    about: An imported config map plans nothing.
    terraform: |
      resource "kubernetes_config_map_v1" "app" {
        metadata { name = var.prefix }
      }
    steps:
      - apply
      - import: { address: kubernetes_config_map_v1.app, id: "default/{{ prefix }}", afresh: true }
      - plan: { expect: empty }
