# What any resource must do. docs/conformance.md states each clause.
#
# A subject's program has one resource. It has an output `id`, which the resource is imported by, and a
# variable `revision`, 1 by default, which feeds an attribute that can be updated in place.
format: 1

takes:
  resource: The resource's address.
  create: The call that creates it.
  read: The call with which the provider reads it.
  delete: The call that deletes it.
  delete_params: That call's parameters.

clauses:
  - name: create
    about: It is made with one call, and is in state.
    steps:
      - apply
      - assert: { state: "{{ with.resource }}", exists: true }
      - assert: { calls: "{{ with.create }}", equals: 1 }

  - name: empty-plan
    about: After a stored refresh there is still nothing to do.
    steps: [apply, refresh, plan: { expect: empty }]

  - name: update
    about: A change is made in place, only once, and with the result of a fresh apply.
    steps:
      - apply
      - plan: { vars: { revision: 2 }, expect: { actions: { "{{ with.resource }}": update } } }
      - apply: { compare: true }

  - name: import
    about: Imported by its id alone, it needs no change.
    steps:
      - apply
      - import: { address: "{{ with.resource }}", id: "{{ output.id }}", afresh: true }
      - plan: { expect: empty }

  - name: disappears
    about: Deleted out of band, it is planned and made again.
    steps:
      - apply
      - cloud: { call: "{{ with.delete }}", params: "{{ with.delete_params }}" }
      - plan: { expect: changes }
      - apply

  - name: already-gone
    about: Deleted out of band, it is destroyed with no refresh and no error.
    steps:
      - apply
      - cloud: { call: "{{ with.delete }}", params: "{{ with.delete_params }}" }
      - destroy: { refresh: false }

  - name: lost-answer
    about: If the answer to its create is lost, no object is.
    steps:
      - apply: { faults: [{ call: "{{ with.create }}", do: drop-response }] }

  - name: stale-read
    about: One stale read after its create does not fail the apply.
    steps:
      - apply: { faults: [{ call: "{{ with.read }}", do: stale, after: "{{ with.create }}" }], expect: success }

  - name: throttle
    about: A throttled create or read is tried again.
    steps:
      - apply: { faults: [{ call: "{{ with.create }}", do: throttle }], expect: success }
      - refresh: { faults: [{ call: "{{ with.read }}", do: throttle }], expect: success }

  - name: kill
    about: It recovers from a kill just before its create, and from one just after its delete.
    steps:
      - apply: { faults: [{ call: "{{ with.create }}", do: kill, when: before }], expect: failure }
      - recover
      - apply
      - destroy: { faults: [{ call: "{{ with.delete }}", do: kill }], expect: failure }
      - recover
      - destroy

  - name: concurrent-create
    about: Two stacks that create it at once get an object each, or one of them a clean error.
    steps:
      - parallel:
          branches: [apply: { stack: a }, apply: { stack: b }]
          faults: [{ call: "{{ with.create }}", do: barrier }]
    # A stack that lost the race for a name could never converge.
    settle: false
