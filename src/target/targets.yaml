# The built-in targets. `docs/servers.md` explains each key. A user's target that gives a built-in target's name and
# a `url` takes over the other keys, and those under `x-running` replace the ones above them.

vault:
  provider:
    source: hashicorp/vault
    version: 5.9.0
    environment:
      VAULT_ADDR: "{{ address }}"
      VAULT_CACERT: "{{ ca_file }}"
      VAULT_TOKEN: "{{ token }}"
      VAULT_TOKEN_NAME: stackquake-provider
    remove: [address, "auth_login*", "ca_cert_*", client_auth, headers, namespace, tls_server_name, token, token_name]
  start:
    - package: vault=1.21.4
      command:
        - vault
        - server
        - -dev
        - -dev-no-store-token
        - -dev-root-token-id={{ token }}
        - -dev-listen-address=127.0.0.1:{{ port }}
  url: http://127.0.0.1:{{ port }}
  headers: { X-Vault-Token: "{{ token }}" }
  # The key-value store is the last thing that the server sets up.
  ready: /v1/secret/config
  openapi: { at: /v1/sys/internal/specs/openapi, base: /v1 }
  # The description covers only what is mounted when the server starts. These are the shapes of the other engines.
  paths:
    - /v1/auth/{mount}/*
    - /v1/auth/{mount}/config/*
    - /v1/auth/{mount}/*/{name}
    - /v1/auth/{mount}/*/{name}/*
    - /v1/auth/{mount}/*/{name}/*/*
    - /v1/auth/{mount}/map/*/{name}
    - /v1/{mount}/config
    - /v1/{mount}/config/{name}
    - /v1/{mount}/data/{path}
    - /v1/{mount}/metadata/{path}
    - /v1/{mount}/issuer/{name}
    - /v1/{mount}/key/{name}
    - /v1/{mount}/keys/{name}
    - /v1/{mount}/keys/{name}/*
    - /v1/{mount}/role/{name}
    - /v1/{mount}/roles/{name}
    - /v1/{mount}/static-roles/{name}
    - /v1/{mount}/*/generate/*
    - /v1/{path}
  errors:
    body: { errors: ["{{ message }}"] }
    codes:
      AlreadyExists: ["*already in use*", "*already exists*"]
      NotFound: ["No secret engine mount at *", "No auth engine at *", "*cannot fetch sysview for path*"]
  secrets:
    - at: ["*password", "*bindpass", "*secret", "*secret_id", "*token", "*jwt", "*credentials", "*plaintext", "*connection_url"]
    - at: ["*.key", "*private_key", "*secret_key", "*account_key", "*admin_key", "*api_key", "*integration_key", "*pem_bundle"]
    - call: ["* /v1/{mount}/data/{path}", "* /v1/secret/data/{path}"]
      at: ["body.*", "data.data.*"]
    # In a key-value store of version 1, a secret's path may look like another engine's.
    - within: { call: "P* /v1/sys/mounts/{path}", params: { body.type: "kv*" } }
      call: ["* /v1/{mount}/config/*", "* /v1/{mount}/*{name}*", "* /v1/{mount}/*/generate/*"]
      at: ["body.*", "data.*"]
    - call: ["* /v1/{path}", "* /v1/cubbyhole/{path}"]
      at: ["body.*", "data.*"]
    - call: "* /v1/auth/token/*"
      at: data.id
  housekeeping:
    - { call: POST /v1/auth/token/create, params: { body.display_name: stackquake-provider } }
    - call: [GET /v1/auth/token/lookup-self, GET /v1/sys/seal-status]
  x-running:
    ready: /v1/auth/token/lookup-self
    # A key-value store of version 2 keeps a deleted secret's versions.
    remains: { /data/: /metadata/ }

kubernetes:
  provider:
    source: hashicorp/kubernetes
    version: 3.1.0
    environment: &kubernetes-environment
      KUBE_HOST: "{{ address }}"
      KUBE_CLUSTER_CA_CERT_DATA: "{{ ca_pem }}"
      KUBE_TOKEN: "{{ token }}"
    remove: ["client_*", cluster_ca_certificate, "config_*", exec, host, insecure, password, proxy_url, tls_server_name, token, username]
  files:
    tokens.csv: "{{ token }},admin,admin,system:masters\n"
    kubeconfig: |
      current-context: local
      contexts: [{ name: local, context: { cluster: local, user: admin } }]
      clusters: [{ name: local, cluster: { server: "https://127.0.0.1:{{ port }}", certificate-authority: certificates/apiserver.crt } }]
      users: [{ name: admin, user: { token: "{{ token }}" } }]
    scheduler.yaml: |
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      clientConnection: { kubeconfig: kubeconfig, qps: 1000, burst: 1000 }
      leaderElection: { leaderElect: false }
      podMaxBackoffSeconds: 1
  start:
    - package: etcd=3.4.16
      # conda-forge builds only its newer releases for Arm.
      on_arm: ">= 3.5"
      command:
        - etcd
        - --data-dir=etcd
        - --unsafe-no-fsync
        - --heartbeat-interval=10
        - --election-timeout=100
        - --listen-client-urls=http://127.0.0.1:{{ ports.etcd }}
        - --advertise-client-urls=http://127.0.0.1:{{ ports.etcd }}
        - --listen-peer-urls=http://127.0.0.1:{{ ports.peer }}
    - package: kubernetes-server=1.34.3
      command:
        - kube-apiserver
        - --etcd-servers=http://127.0.0.1:{{ ports.etcd }}
        - --bind-address=127.0.0.1
        - --advertise-address=127.0.0.1
        - --secure-port={{ port }}
        - --endpoint-reconciler-type=none
        - --cert-dir=certificates
        - --token-auth-file=tokens.csv
        - --service-account-key-file=certificates/apiserver.key
        - --service-account-signing-key-file=certificates/apiserver.key
        - --service-account-issuer=https://kubernetes.default.svc
        - --service-cluster-ip-range=10.0.0.0/16
        - --allow-privileged=true
        - --enable-priority-and-fairness=false
        # The cache needs a newer etcd, and without one it fails every watch.
        - --watch-cache=false
        # The controllers that would take off these plugins' finalizers and taints do not run.
        - --disable-admission-plugins=StorageObjectInUseProtection,TaintNodesByCondition
    - package: kubernetes-server=1.34.3
      after: /readyz
      command:
        - kube-scheduler
        - --config=scheduler.yaml
        - --secure-port=0
    - package: kubernetes-server=1.34.3
      after: /readyz
      command:
        - kube-controller-manager
        - --kubeconfig=kubeconfig
        - --secure-port=0
        - --leader-elect=false
        - --kube-api-qps=1000
        - --kube-api-burst=1000
        # The controllers that act as time passes are left out, so that a case does the same on every run.
        - "--controllers=deployment,replicaset,replicationcontroller,statefulset,daemonset,job,garbagecollector,\
          serviceaccount,serviceaccount-token,root-ca-cert-publisher,clusterrole-aggregation,csrsigning,resourcequota,\
          endpoint,endpointslice,persistentvolume-binder,ephemeral-volume"
        - --pvclaimbinder-sync-period=1s
        # The default is a system folder, which the controller would create.
        - --flex-volume-plugin-dir=plugins
        - --root-ca-file=certificates/apiserver.crt
        - --service-account-private-key-file=certificates/apiserver.key
        - --cluster-signing-cert-file=signer.crt
        - --cluster-signing-key-file=signer.key
  cluster: true
  url: https://127.0.0.1:{{ port }}
  headers: { Authorization: "Bearer {{ token }}" }
  ready: [/readyz, /api/v1/namespaces/default/serviceaccounts/default]
  # Custom resources come and go, so these shapes serve better than the server's description.
  paths:
    - /api/*/*
    - /api/*/*/{name}
    - /api/*/*/{name}/*
    - /api/*/namespaces/{name}/finalize
    - /api/*/namespaces/{name}/status
    - /api/*/namespaces/{namespace}/*
    - /api/*/namespaces/{namespace}/*/{name}
    - /api/*/namespaces/{namespace}/*/{name}/*
    - /apis/*
    - /apis/*/*
    - /apis/*/*/*
    - /apis/*/*/*/{name}
    - /apis/*/*/*/{name}/*
    - /apis/*/*/namespaces/{namespace}/*
    - /apis/*/*/namespaces/{namespace}/*/{name}
    - /apis/*/*/namespaces/{namespace}/*/{name}/*
  errors:
    body: { kind: Status, apiVersion: v1, status: Failure, reason: "{{ code }}", message: "{{ message }}", code: "{{ status }}" }
  secrets:
    - call: "* /api/v1/*secrets*"
      at: ["data.*", "*.data.*", "body.stringData.*", "body.value", "*last-applied-configuration"]
    - at: status.token
  housekeeping:
    - params: { query.dryRun: All }
    - call: [GET /api, GET /api/v1, GET /apis, GET /version, GET /openapi/*]
    - call: ["GET /apis/*/v?", "GET /apis/*/v?alpha?", "GET /apis/*/v?beta?"]
  streams:
    - params: { query.watch: "true" }
    - params: { query.watch: "1" }
    - params: { query.follow: "true" }
  # Kubernetes's own controller waits five seconds before it empties a namespace.
  finalize:
    - after: DELETE /api/v1/namespaces/{name}
      call: PUT /api/v1/namespaces/{name}/finalize
      body: { metadata: { name: "{{ name }}" }, spec: { finalizers: [] } }

helm:
  provider:
    source: hashicorp/helm
    version: 3.1.2
    environment: *kubernetes-environment
    remove: [kubernetes, registries, registry, "*_path", repository_cache]
  server: kubernetes

kubectl:
  provider:
    source: alekc/kubectl
    version: 2.1.3
    environment:
      <<: *kubernetes-environment
      KUBE_LOAD_CONFIG_FILE: "false"
    remove: ["client_*", cluster_ca_certificate, "config_*", exec, host, insecure, load_config_file, password, proxy_url, tls_server_name, token, username]
  server: kubernetes

consul:
  provider:
    source: hashicorp/consul
    version: 2.23.0
    environment:
      CONSUL_HTTP_ADDR: "{{ address }}"
      CONSUL_CACERT: "{{ ca_file }}"
      CONSUL_HTTP_TOKEN: "{{ token }}"
    remove: [address, scheme, token, http_auth, auth_jwt, header, insecure_https, "ca_*", "cert_*", "key_*"]
  start:
    - package: consul=1.7.3
      command:
        - consul
        - agent
        - -dev
        - -node=stackquake
        - -log-level=info
        - -bind=127.0.0.1
        - -http-port={{ port }}
        - -server-port={{ ports.server }}
        - -serf-lan-port={{ ports.gossip }}
        - -serf-wan-port=-1
        - -dns-port=-1
        - -grpc-port=-1
        - -hcl=disable_update_check=true
        - -hcl=acl { enabled = true, tokens { master = "{{ token }}" } }
  url: http://127.0.0.1:{{ port }}
  headers: { X-Consul-Token: "{{ token }}" }
  ready: [/v1/acl/token/self, /v1/catalog/nodes]
  paths:
    - /v1/kv/{key}
    - /v1/config/*/{name}
    - /v1/catalog/*/{name}
    - /v1/health/*/{name}
    - /v1/acl/*/name/{name}
    - /v1/acl/auth-method/{name}
  errors:
    body: "{{ message }}"
    codes:
      NotFound: ["*ACL not found*", "*not found for*", "*Query not found*"]
      AlreadyExists: ["*already exists*", "*duplicate intention found*"]
  secrets:
    - at: ["*SecretID", "*Token", "*JWT"]
    - call: "* /v1/kv/{key}"
      at: [body, "body.*", Value]
  housekeeping:
    - call: GET /v1/agent/self
  # A server with no access control refuses to look a token up.
  x-running: { ready: /v1/catalog/nodes }

postgresql:
  provider:
    source: cyrilgdn/postgresql
    version: 1.26.0
    environment:
      PGHOST: "{{ host }}"
      PGPORT: "{{ port }}"
      PGUSER: postgres
      PGPASSWORD: "{{ token }}"
      PGSSLMODE: disable
    remove: [scheme, host, port, username, database_username, password, "ssl*", clientcert, "aws_*", "azure_*", "gcp_*"]
  files: { password: "{{ token }}" }
  start:
    - package: postgresql=18.6
      with_dependencies: true
      unprivileged: true
      once: true
      command: [initdb, --pgdata=data, --username=postgres, --pwfile=password, --auth=scram-sha-256, --encoding=UTF8, --no-sync,
                --set=dynamic_shared_memory_type=mmap]
    - package: postgresql=18.6
      with_dependencies: true
      unprivileged: true
      command: [postgres, -D, data, -F, -h, 127.0.0.1, -p, "{{ port }}", --unix_socket_directories=]
      logs: ready to accept connections
  url: postgres://127.0.0.1:{{ port }}

google:
  provider: &google-provider
    source: hashicorp/google
    version: 7.33.0
    environment:
      GOOGLE_OAUTH_ACCESS_TOKEN: "{{ token }}"
      GOOGLE_PROJECT: stackquake-project
      GOOGLE_REGION: us-central1
      GOOGLE_ZONE: us-central1-a
    remove: [credentials, external_credentials, access_token, "impersonate_*", "*_custom_endpoint", universe_domain]
    test_variables: [GOOGLE_CREDENTIALS]
    test_values:
      GOOGLE_PROJECT_NUMBER: "123456789012"
      GOOGLE_ORG: "100000000001"
      GOOGLE_ORG_2: "100000000002"
      GOOGLE_ORG_DOMAIN: example.com
      GOOGLE_CUST_ID: C0123abcd
      GOOGLE_IDENTITY_USER: tester
      GOOGLE_BILLING_ACCOUNT: 000000-000000-000000
      GOOGLE_MASTER_BILLING_ACCOUNT: 000000-000000-000000
      GOOGLE_SERVICE_ACCOUNT: tester@stackquake-project.iam.gserviceaccount.com
  url: https://googleapis.com
  x-modelled: true

google-beta:
  provider:
    <<: *google-provider
    source: hashicorp/google-beta
  server: google
