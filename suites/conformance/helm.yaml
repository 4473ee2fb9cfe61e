# Helm, on the Kubernetes target's cluster. A release is several objects and a record of them, so the lifecycle
# contract, which is about one object, does not fit it.
format: 1
providers: { helm: 3.1.2 }

x-release: &release
  terraform: { dir: helm-release }
x-revision: &revision
  cloud: "kubernetes:GET /api/v1/namespaces/{namespace}/configmaps/{name}"
  params: { namespace: default, name: "{{ prefix }}" }
  path: data.revision
x-nothing-left: &nothing-left
  assert:
    cloud: "kubernetes:GET /api/v1/namespaces/{namespace}/secrets"
    params: { namespace: default, query: { labelSelector: "name={{ prefix }}" } }
    path: length(items)
    equals: 0

cases:
  - name: release/lifecycle
    <<: *release
    about: It is installed, upgraded in place, and uninstalled with its records.
    steps:
      - apply
      - plan: { expect: empty }
      - apply: { vars: { revision: 2 } }
      - assert: { <<: *revision, equals: "2" }
      - destroy
      - *nothing-left

  - name: release/throttle
    <<: *release
    about: A throttled create of one of its objects is tried again.
    steps:
      - apply: { faults: [{ call: "kubernetes:POST */configmaps", do: throttle }], expect: success }
      - assert: { <<: *revision, equals: "1" }

  - name: release/denied-upgrade
    <<: *release
    about: After an upgrade that was denied, the next apply makes the change.
    steps:
      - apply
      - apply:
          vars: { revision: 2 }
          faults: [{ call: "kubernetes:PATCH */configmaps/*", do: deny }]
          expect: failure
      - apply
      - assert: { <<: *revision, equals: "2" }

  - name: release/denied-refresh
    <<: *release
    about: A refresh that cannot read the release's record keeps the release in state.
    steps:
      - apply
      - refresh: { faults: [{ call: "kubernetes:GET */secrets", do: deny, times: all }] }
      - assert: { state: helm_release.it, exists: true }
    settle: false
    known: expectation # The provider takes any error of the read for a release that is gone.
