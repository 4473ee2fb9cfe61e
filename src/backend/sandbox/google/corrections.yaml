# What Google's discovery documents leave out. Each key is a glob over `SERVICE/RESOURCE-NAME`, in which `*` stays within one
# segment. A value may use {{ id }}, {{ name }}, {{ project }}, {{ project_number }} and {{ number }}, which is
# a number of the object's own.

# Objects that exist without having been created.
given:
  cloudresourcemanager/projects/stackquake-project:
    projectId: stackquake-project
    projectNumber: "123456789012"
    parent: { type: organization, id: "100000000001" }
  compute/projects/*/global/networks/default: { autoCreateSubnetworks: true }
  compute/projects/*/regions/*/subnetworks/default:
    network: https://www.googleapis.com/compute/v1/projects/{{ project }}/global/networks/default
    ipCidrRange: 10.128.0.0/20
  compute/projects/*-cloud/global/images/*: { diskSizeGb: "10" }
  compute/projects/*-cloud/global/images/family/*:
    name: "{{ id }}-v20260101"
    family: "{{ id }}"
    diskSizeGb: "10"
    selfLink: https://www.googleapis.com/compute/v1/projects/{{ project }}/global/images/{{ id }}-v20260101
  compute/projects/*: { defaultServiceAccount: "{{ project_number }}-compute@developer.gserviceaccount.com" }
  cloudbilling/billingAccounts/*: { open: true }
  dialogflow/projects/*/locations/*/agents/*/*/00000000-0000-0000-0000-00000000000?: {}
  storage/projects/*/serviceAccount: { email_address: "service-{{ project_number }}@gs-project-accounts.iam.gserviceaccount.com" }

# The last segment of a new object's name, by its collection. {{ id }} is what the create asks for.
ids:
  iam/projects/*/serviceAccounts: "{{ id }}@{{ project }}.iam.gserviceaccount.com"
  servicenetworking/services/*/connections: servicenetworking-googleapis-com

# The members that a new object has unless its create sets them.
defaults:
  cloudresourcemanager/projects/*: { projectNumber: "{{ number }}" }
  iam/projects/*/serviceAccounts/*: { email: "{{ id }}", uniqueId: "{{ number }}", projectId: "{{ project }}" }
  storage/b/*: { projectNumber: "123456789012", storageClass: STANDARD, location: US }
  compute/projects/*/zones/*/instances/*: { metadata: {}, tags: {}, scheduling: {} }
  compute/projects/*/global/addresses/*: { address: 10.10.0.0 }
  compute/projects/*/regions/*/addresses/*: { address: 10.10.0.2 }
  dialogflow/projects/*/locations/*/agents/*: { startFlow: "{{ name }}/flows/00000000-0000-0000-0000-000000000000" }
  run/namespaces/*/services/*:
    metadata: { generation: 1, namespace: "{{ project }}" }
    status: { observedGeneration: 1, conditions: [{ type: Ready, status: "True" }] }
  servicenetworking/services/*/connections/*: { peering: "{{ id }}" }
