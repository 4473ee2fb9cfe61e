# The JSON Schema of a suite. The reader takes each map's allowed keys from here.
$schema: http://json-schema.org/draft-07/schema#
title: stackquake suite
$ref: "#/definitions/suite"
x-closed: &closed { type: object, additionalProperties: false, patternProperties: { "^x-": {} } }
x-call: &call { type: string, pattern: ":" }
x-strings: &strings { type: [string, array], items: { type: string } }
x-duration: &duration { type: string, pattern: "^[0-9]" }
x-count: &count { type: integer, minimum: 1 }
x-program: &program { anyOf: [{ type: string }, { $ref: "#/definitions/folder" }] }
x-providers: &providers
  description: Provider name to a version, the path of a build, or `candidate` for the one from --provider.
  type: object
  additionalProperties: { type: string }
x-engines: &engines
  anyOf: [{ $ref: "#/definitions/engine" }, { type: array, items: { $ref: "#/definitions/engine" } }]
x-command: &command
  faults: { description: Faults for this step., type: array, items: { $ref: "#/definitions/fault" } }
  expect: { $ref: "#/definitions/expect" }
  timeout: { <<: *duration, description: How long the step may take before it is a hang. }
  vars: { description: "Variables, for this step and later ones.", type: object }
  stack: { description: The state to work on., type: string }
  terraform: &update { <<: *program, description: "A new program, for this step and later ones." }
  pulumi: *update
  edit:
    description: Changes to resources of the program, for this step and later ones.
    anyOf: [{ $ref: "#/definitions/edit" }, { type: array, items: { $ref: "#/definitions/edit" } }]
  providers: *providers
x-target: &target
  target: { <<: *strings, description: The addresses or URNs of the resources to limit the step to. }
x-dependents: &dependents
  target_dependents: { description: What depends on a target is a target too., type: boolean }
x-replace: &replace
  replace: { <<: *strings, description: "Resources to replace, whether or not they have changed." }
x-continue: &continue
  continue_on_error: { description: A failure stops only what depends on the resource that failed., type: boolean }
x-refresh: &refresh
  refresh: { description: "`false` trusts the state, as a bare `pulumi up` does.", type: boolean }
definitions:
  suite:
    <<: *closed
    required: [cases]
    properties:
      $schema: { type: string }
      format: { description: The suite format., const: 1 }
      providers: *providers
      catalog:
        description: More object types for the checks to see, by name.
        type: object
        additionalProperties: { $ref: "#/definitions/type" }
      targets:
        description: Providers of HTTP APIs and their real servers, by the service name that their calls get.
        type: object
        additionalProperties: { $ref: "#/definitions/target" }
      cases: { type: array, minItems: 1, items: { anyOf: [{ $ref: "#/definitions/case" }, { $ref: "#/definitions/subject" }] } }
  case:
    <<: *closed
    required: [name]
    properties: &case
      name: { description: Unique in the suite., type: string }
      about: { type: string }
      issue: { description: A link to the report., type: string }
      tags: { <<: *strings, description: For --tag. }
      engines: *engines
      providers: *providers
      terraform: { <<: *program, description: "Inline HCL, or a folder." }
      pulumi: { <<: *program, description: "Inline Python, or a project's folder." }
      setup:
        description: A program of prerequisites, never faulted or judged. Its outputs become variables.
        anyOf: [*program, { $ref: "#/definitions/setup" }]
      region: { type: string, default: us-east-1 }
      vars: { type: object }
      requires:
        description: What must be supplied, or the case is skipped.
        anyOf: [*strings, { $ref: "#/definitions/requires" }]
      exclusive: { description: Cases with the same key never run at once., type: string }
      timeout: { <<: *duration, description: "The default for every step, settling included.", default: 10m }
      parallelism: { <<: *count, description: How many resources the engine works on at once. }
      retries: { <<: *count, description: How often the AWS provider's SDK tries a call. }
      only: { <<: *strings, description: The addresses of the resources that the whole case is limited to. }
      backend: { description: Where the state is kept., enum: [local, s3], default: local }
      lag:
        description: Service name to how long its writes take to be seen.
        type: object
        additionalProperties: { anyOf: [*duration, { $ref: "#/definitions/lag" }] }
      steps: { description: The default is one apply., type: array, items: { $ref: "#/definitions/step" } }
      settle: { description: "`false` goes straight to destroy.", type: boolean }
      known:
        description: Findings that are expected, one for each entry.
        anyOf:
          - &known { anyOf: [{ $ref: "#/definitions/kind" }, { $ref: "#/definitions/known" }] }
          - { type: array, items: *known }
  subject:
    <<: *closed
    required: [name, contract]
    properties:
      <<: *case
      contract: { description: The path of a contract. Each of its clauses becomes a case., type: string }
      with: { description: The values that the contract takes., type: object }
      except: { description: Clause name to the reason why it does not apply., type: object, additionalProperties: { type: string } }
      known: { description: Clause name to the findings that are expected of it., type: object }
  contract:
    <<: *closed
    required: [takes, clauses]
    properties:
      format: { const: 1 }
      takes: { description: Each value's name to what it is., type: object, additionalProperties: { type: string } }
      clauses: { description: Cases that lack what each subject adds., type: array }
  lag:
    <<: *closed
    required: [for]
    properties:
      for: *duration
      reads: { <<: *duration, description: "For IAM, how long its own reads lag, if not as long as other services." }
      flip: { description: Reads alternate between the old answer and the new., type: boolean }
  engine: { enum: [terraform, opentofu, pulumi] }
  folder: { <<: *closed, required: [dir], properties: { dir: { description: Relative to the suite., type: string } } }
  setup: { <<: *closed, minProperties: 1, properties: { terraform: *program, pulumi: *program } }
  requires:
    <<: *closed
    properties:
      providers: { <<: *strings, description: Given with --provider. }
      vars: { <<: *strings, description: Given with --var. }
      cloud: { enum: [local, aws] }
  kind:
    enum: [orphan, alias, ghost, mismatch, lost-update, missed-drift, unstable-plan, stuck, leak, hang, crash,
           write-on-read, corrupt-state, residue, expectation]
  known:
    <<: *closed
    required: [kind]
    properties:
      kind: { $ref: "#/definitions/kind" }
      resource: { description: The address of the finding's resource., type: string }
      count: *count
      engines: *engines
      versions: { <<: *strings, description: "AWS provider versions or constraints, such as `< 5.46.0`." }
  step:
    anyOf: [{ enum: [apply, plan, refresh, destroy, recover] }, { $ref: "#/definitions/steps" }]
  steps:
    <<: *closed
    minProperties: 1
    maxProperties: 1
    properties:
      apply: { $ref: "#/definitions/apply" }
      plan: { $ref: "#/definitions/plan" }
      refresh: { $ref: "#/definitions/refresh" }
      destroy: { $ref: "#/definitions/destroy" }
      import: { $ref: "#/definitions/import" }
      state: { $ref: "#/definitions/state" }
      cloud: { $ref: "#/definitions/cloud" }
      disappear: { description: "The address of a resource, whose object is deleted out of band.", type: string }
      assert: { $ref: "#/definitions/assert" }
      recover: { $ref: "#/definitions/recover" }
      wait: { anyOf: [*duration, { const: lag }, { $ref: "#/definitions/wait" }] }
      parallel: { $ref: "#/definitions/parallel" }
  wait: { <<: *closed, required: [call], properties: { call: { <<: *call, description: A call of another branch. } } }
  parallel:
    <<: *closed
    required: [branches]
    properties:
      branches:
        type: array
        minItems: 2
        items: { anyOf: [{ $ref: "#/definitions/step" }, { type: array, items: { $ref: "#/definitions/step" } }] }
      faults: { description: Faults for all branches together., type: array, items: { $ref: "#/definitions/fault" } }
      expect: { $ref: "#/definitions/expect" }
  apply:
    <<: *closed
    type: [object, "null"]
    properties:
      <<: [*command, *target, *refresh, *dependents, *replace, *continue]
      plan: { description: The name of a saved plan to apply., type: string }
      compare: { description: Checks that the update leaves the cloud as a fresh apply does., type: boolean }
  edit:
    <<: *closed
    required: [resource]
    properties:
      resource: { description: "The address of a resource, or `provider.aws`.", type: string }
      remove: { <<: *strings, description: "Paths of arguments and blocks, as in `rule.0.status`." }
      set: { description: Paths to HCL expressions., type: object }
      unknown:
        description: Paths of arguments, with how much of each is unknown until apply.
        type: object
        additionalProperties: { enum: [whole, list-items, map-values] }
      move_to: { description: "A new type and name, to which a `moved` block leads.", type: string }
      add: { description: Top-level blocks for the resource's module., type: string }
  plan:
    <<: *closed
    type: [object, "null"]
    properties:
      <<: [*command, *target, *refresh, *dependents, *replace]
      save: { description: A name to save the plan under., type: string }
  refresh: { <<: *closed, type: [object, "null"], properties: { <<: [*command, *target] } }
  destroy: { <<: *closed, type: [object, "null"], properties: { <<: [*command, *target, *refresh, *dependents, *continue] } }
  state:
    <<: *closed
    properties:
      delete: { description: "A resource to drop from state, which leaves its object in the cloud.", type: string }
      rename: { description: A resource to give the name in `to`., type: string }
      to: { type: string }
      unprotect: { description: A Pulumi resource that may now be deleted., type: string }
      stack: { type: string }
      expect: { $ref: "#/definitions/expect" }
  import:
    <<: *closed
    required: [address]
    properties:
      <<: *command
      address: { type: string }
      id: { type: [string, number] }
      identity: { description: "The resource's identity, in the place of `id`.", anyOf: [{ type: object }, { const: stored }] }
      afresh: { description: Drops the address from state first., type: boolean }
      verify: { $ref: "#/definitions/verify" }
  verify:
    <<: *closed
    description: Compares the imported resource with the one in state, and leaves the state as it is.
    properties:
      ignore: { description: The starts of the flat keys that are not compared., type: array, items: { type: string } }
  same_as:
    <<: *closed
    required: [state, attribute]
    properties: { state: { type: string }, attribute: { type: string } }
  recover:
    <<: *closed
    type: [object, "null"]
    properties:
      stack: { type: string }
      pending: { description: What to do with Pulumi's pending operations., enum: [clear, keep, edit], default: clear }
      import: { description: The address of each pending create to the id that it got., type: object }
  cloud:
    <<: *closed
    required: [call]
    properties:
      call: *call
      params: { type: object }
      region: { type: string }
      keep: { description: "The change is legitimate, and no plan may undo it.", type: boolean }
      expect: { $ref: "#/definitions/expect" }
  assert:
    <<: *closed
    properties:
      state: { description: "A resource's address or URN, or an address and an attribute.", type: string }
      output: { description: The name of an output., type: string }
      cloud: { <<: *call, description: A read to ask the cloud. }
      calls: { <<: *call, description: Counts the provider's calls; globs are allowed. }
      path: { description: A JMESPath expression into the value., type: string }
      attribute: { description: "A flat key into a resource's state, such as `rule.0.name` or `tags.%`.", type: string }
      same_as: { $ref: "#/definitions/same_as" }
      has: { description: "Comparisons that one value must all meet, by the flat keys within it.", type: object }
      stack: { type: string }
      params: { type: object }
      region: { type: string }
      where: { type: object }
      scope: { description: "Count in the whole case, or in the last engine step.", enum: [case, step] }
      equals: {}
      not_equals: {}
      matches: { description: A regular expression., type: string }
      exists: { type: boolean }
      at_least: { type: number }
      at_most: { type: number }
  expect:
    anyOf: [{ enum: [success, any, failure, clean, empty, changes, stable] }, { $ref: "#/definitions/expectations" }]
  expectations:
    <<: *closed
    properties:
      error: { description: A regular expression that an error must match., type: string }
      actions: { type: object, additionalProperties: { enum: [create, update, replace, delete, none] } }
      terraform: { $ref: "#/definitions/expect" }
      opentofu: { $ref: "#/definitions/expect" }
      pulumi: { $ref: "#/definitions/expect" }
      default: { $ref: "#/definitions/expect" }
  fault:
    <<: *closed
    required: [call, do]
    properties:
      call: { <<: *call, description: "`service:Operation`; globs are allowed." }
      do:
        enum: [drop-request, drop-response, error, throttle, deny, hold, delay, stale, edit, reorder, respell, page,
               kill, barrier, conflict, fail, stall]
      where: { description: Request parameters to match., type: object }
      after: { <<: *call, description: Armed once this call has succeeded in the step. }
      until: { <<: *call, description: Holds the request until this call has succeeded in the step. }
      within: { <<: *duration, description: How long to wait for other calls., default: 60s }
      count: { <<: *count, description: "How many calls fill a barrier, or how many signals a kill sends." }
      nth: *count
      times: { anyOf: [*count, { const: all }] }
      for: *duration
      code: { type: string }
      message: { type: string }
      status: { type: integer, minimum: 400, maximum: 599 }
      by: *duration
      set: { description: Dotted paths in the answer and their new values., type: object }
      remove: { <<: *strings, description: Dotted paths in the answer. }
      at: { <<: *strings, description: Dotted paths in the answer to the lists or the JSON texts. }
      signal: { enum: [kill, interrupt, terminate] }
      who: { enum: [all, engine, provider] }
      when: { enum: [after, before] }
  type:
    <<: *closed
    required: [resources]
    properties:
      global: { description: The object belongs to no region., type: boolean }
      named: { description: "The caller's name finds it, though the key comes from the answer.", type: boolean }
      created: { anyOf: [{ $ref: "#/definitions/created" }, { type: array, items: { $ref: "#/definitions/created" } }] }
      read:
        anyOf:
          - { $ref: "#/definitions/read" }
          - { <<: *closed, required: [cloudformation], properties: { cloudformation: { description: A type to read through Cloud Control., type: string } } }
      delete: { $ref: "#/definitions/delete" }
      cloudformation: { $ref: "#/definitions/handlers" }
      contents: { description: What a sweep deletes first., type: array, items: { $ref: "#/definitions/content" } }
      prepare: { description: Calls that a sweep makes before the delete., type: array, items: { $ref: "#/definitions/delete" } }
      revision: { $ref: "#/definitions/read" }
      companions: { description: Listings of the ids of what the cloud makes with the object., type: array, items: { $ref: "#/definitions/read" } }
      lag: { <<: *duration, description: "How long a real cloud's reads may miss its create or its delete." }
      tagging: { $ref: "#/definitions/tagging" }
      values: { description: Attribute names to JMESPath into the object., type: object, additionalProperties: { type: string } }
      resources: { type: object, additionalProperties: { $ref: "#/definitions/holder" } }
  created:
    <<: *closed
    required: [call, key]
    properties:
      call: *call
      key: { description: Key parts to JMESPath into `request` and `answer`., type: object, additionalProperties: { type: string } }
      foreseen: { description: "The same parts, from `request`, `account`, `region` and `partition`.", type: object }
      found: { $ref: "#/definitions/read" }
  content:
    <<: *closed
    required: [list, delete]
    properties: { list: { $ref: "#/definitions/read" }, delete: { $ref: "#/definitions/delete" } }
  tagging:
    <<: *closed
    required: [add, list]
    properties:
      add: { description: "Parameters that give a new object the tag `stackquake-run` with the value `{{ run }}`.", type: object }
      list: { $ref: "#/definitions/read" }
      read: { $ref: "#/definitions/read" }
      set: { $ref: "#/definitions/delete" }
  read:
    <<: *closed
    required: [call]
    properties:
      call: *call
      params: { type: object }
      at: { description: JMESPath to the object in the answer; nothing there means absent., type: string }
      missing: { <<: *strings, description: Error codes that mean absent. }
  delete: { <<: *closed, required: [call], properties: { call: *call, params: { type: object } } }
  handlers:
    <<: *closed
    required: [type, identifier, properties]
    properties:
      type: { description: "As in `AWS::IAM::Role`.", type: string }
      identifier: { description: The property that holds the key., type: string }
      read: { $ref: "#/definitions/read" }
      list: { $ref: "#/definitions/read" }
      properties: { type: object, additionalProperties: { $ref: "#/definitions/property" } }
  property:
    <<: *closed
    properties:
      type: { enum: [string, integer, boolean, array, object], default: string }
      required: { type: boolean }
      generated: { description: A name that is made up if it is left out., type: boolean }
      param: { description: Its name in the call that creates the object., type: string }
      at: { description: JMESPath into the object., type: string }
      read: { $ref: "#/definitions/read" }
      update: { $ref: "#/definitions/delete" }
      add: { $ref: "#/definitions/delete" }
      remove: { $ref: "#/definitions/delete" }
  holder:
    <<: *closed
    required: [key]
    properties:
      key: { description: Key parts to JMESPath into the resource's attributes., type: object, additionalProperties: { type: string } }
      owns: { description: "`false` if the resource only lists objects that another may own.", type: boolean }
      retained: { description: "Destroying the resource only resets the object, or leaves it.", type: boolean }
  target:
    <<: *closed
    properties:
      provider: { $ref: "#/definitions/target_provider" }
      server: { description: The name of another target whose server this one shares., type: string }
      start:
        description: "The processes of one server. Without them, the server is one that is already running."
        anyOf: [{ $ref: "#/definitions/target_process" }, { type: array, items: { $ref: "#/definitions/target_process" } }]
      files: &settings { type: object, additionalProperties: { type: [string, number, boolean] } }
      url: { description: "Where the server listens. With `start`, that is on loopback and at `{{ port }}`.", type: string }
      disposable: { description: "The running server holds nothing of value, so no write to it is refused.", type: boolean }
      headers: { <<: *settings, description: These go with stackquake's own calls. }
      ready: { <<: *strings, description: Paths that all answer with a success once the server is ready. }
      openapi: { $ref: "#/definitions/target_openapi" }
      paths: { <<: *strings, description: "Templates that name calls, such as `/v1/things/{name}`." }
      errors: { $ref: "#/definitions/target_errors" }
      secrets: { type: array, items: { $ref: "#/definitions/target_secrets" } }
      housekeeping: { description: Calls that concern no object., type: array, items: { $ref: "#/definitions/target_calls" } }
      streams: { description: Calls whose answer has no end., type: array, items: { $ref: "#/definitions/target_calls" } }
      finalize: { type: array, items: { $ref: "#/definitions/target_finalize" } }
      cluster: { description: Whether the server is a Kubernetes cluster whose node stackquake plays., type: boolean }
      remains:
        description: "Where a running server keeps an object after its delete: a part of the object's path, and what replaces that part."
        type: object
        additionalProperties: { type: string }
      eventual: { description: Whether a read may give old data where people deploy the server., type: boolean }
  target_provider:
    <<: *closed
    required: [source]
    properties:
      source: { type: string }
      version: { type: string }
      environment: *settings
      arguments: { description: These are set in the provider's block., type: object }
      remove: { <<: *strings, description: The arguments and blocks that are taken out of the provider's block. }
      test_values:
        description: Variables whose values the provider's acceptance tests put into their programs.
        type: object
        additionalProperties: { type: string }
      test_variables: { <<: *strings, description: Variables that the provider's acceptance tests are told are set. }
  target_process:
    <<: *closed
    required: [command]
    properties:
      package: { description: "A conda-forge package, as NAME=VERSION.", type: string }
      on_arm: { description: "The versions of the package to choose from on an Arm machine, as a constraint.", type: string }
      command: { type: array, minItems: 1, items: { type: [string, number] } }
      after: { <<: *strings, description: Paths that must all answer with a success before this process starts. }
      with_dependencies: { description: Installs the whole package and all that it depends on., type: boolean }
      once: { description: "The process prepares the server, and must succeed before the next starts.", type: boolean }
      logs: { description: A text that the process logs once it is ready., type: string }
      unprivileged: { description: The program refuses to run as root., type: boolean }
      environment: *settings
  target_openapi:
    <<: *closed
    properties:
      at: { description: The path at which the server gives its description., type: string }
      file: { type: string }
      base: { description: What goes before each path of the description., type: string }
  target_errors:
    <<: *closed
    properties:
      body: { description: "An error's body, with `{{ message }}`, `{{ code }}` and `{{ status }}`." }
      codes: { description: A code to the messages that mean it., type: object, additionalProperties: *strings }
  target_secrets:
    <<: *closed
    required: [at]
    properties:
      call: *strings
      within: { $ref: "#/definitions/target_calls" }
      at: { <<: *strings, description: Globs over the dotted paths of secret strings. }
  target_calls:
    <<: *closed
    properties:
      call: *strings
      params: { type: object }
  target_finalize:
    <<: *closed
    required: [after, call]
    properties:
      after: { type: string }
      call: { type: string }
      body: {}
