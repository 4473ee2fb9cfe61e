# Entries that only the guard and the sweep use, in the format of docs/catalog.md. They hold what AWS documents and a
# rehearsal on the emulator cannot show. They come before any other entry for the same call.

# A table that is being deleted is still in the account.
DynamoDB table:
  created: { call: dynamodb:CreateTable, key: { name: request.TableName } }
  read: { call: dynamodb:DescribeTable, params: &table { TableName: "{{ name }}" }, at: Table }
  delete: { call: dynamodb:DeleteTable, params: *table }
  resources: {}

# A zone cannot be deleted while it has records of its own.
hosted zone:
  global: true
  named: true
  created:
    call: route53:CreateHostedZone
    key: { id: "split(answer.HostedZone.Id, '/')[-1]" }
    found:
      call: route53:ListHostedZones
      at: "HostedZones[?CallerReference == '{{ request.CallerReference }}'].[split(Id, '/')[-1]]"
  read: { call: route53:GetHostedZone, params: &zone { Id: "{{ id }}" } }
  contents:
    - list: { call: route53:ListResourceRecordSets, params: { HostedZoneId: "{{ id }}" }, at: "ResourceRecordSets[?Type != 'SOA']" }
      delete:
        call: route53:ChangeResourceRecordSets
        params: { HostedZoneId: "{{ id }}", ChangeBatch: { Changes: [{ Action: DELETE, ResourceRecordSet: "{{ value }}" }] } }
  delete: { call: route53:DeleteHostedZone, params: *zone }
  resources: {}

# An instance comes with its disks and its network interfaces.
instance:
  created: { call: ec2:RunInstances, key: { id: "answer.Instances[].InstanceId" } }
  read:
    call: ec2:DescribeInstances
    params: &instance { InstanceIds: ["{{ id }}"] }
    at: "Reservations[].Instances[] | [?State.Name != 'terminated'] | [0]"
  delete: { call: ec2:TerminateInstances, params: *instance }
  companions:
    - call: ec2:DescribeInstances
      params: *instance
      at: "Reservations[].Instances[].BlockDeviceMappings[].Ebs | [?DeleteOnTermination].VolumeId"
    - call: ec2:DescribeInstances
      params: *instance
      at: "Reservations[].Instances[].NetworkInterfaces[] | [?Attachment.DeleteOnTermination].NetworkInterfaceId"
  tagging:
    add: { TagSpecifications: [{ ResourceType: instance, Tags: [{ Key: stackquake-run, Value: "{{ run }}" }] }] }
    list: { call: ec2:DescribeInstances, at: "Reservations[].Instances[].InstanceId" }
  resources: {}

# These are made by the delete of a database or a cache.
final snapshot of a DB instance:
  created: { call: rds:DeleteDBInstance, key: { id: request.FinalDBSnapshotIdentifier } }
  read: { call: rds:DescribeDBSnapshots, params: &db { DBSnapshotIdentifier: "{{ id }}" }, at: "DBSnapshots[0]" }
  delete: { call: rds:DeleteDBSnapshot, params: *db }
  resources: {}
final snapshot of a DB cluster:
  created:
    - { call: rds:DeleteDBCluster, key: &final { id: request.FinalDBSnapshotIdentifier } }
    - { call: docdb:DeleteDBCluster, key: *final }
    - { call: neptune:DeleteDBCluster, key: *final }
  read: { call: rds:DescribeDBClusterSnapshots, params: &cluster { DBClusterSnapshotIdentifier: "{{ id }}" }, at: "DBClusterSnapshots[0]" }
  delete: { call: rds:DeleteDBClusterSnapshot, params: *cluster }
  resources: {}
final snapshot of a Redshift cluster:
  created: { call: redshift:DeleteCluster, key: { id: request.FinalClusterSnapshotIdentifier } }
  read: { call: redshift:DescribeClusterSnapshots, params: &redshift { SnapshotIdentifier: "{{ id }}" }, at: "Snapshots[0]" }
  delete: { call: redshift:DeleteClusterSnapshot, params: *redshift }
  resources: {}
final snapshot of a cache:
  created:
    - { call: elasticache:DeleteCacheCluster, key: &named { name: request.FinalSnapshotIdentifier } }
    - { call: elasticache:DeleteReplicationGroup, key: *named }
  read: { call: elasticache:DescribeSnapshots, params: &cache { SnapshotName: "{{ name }}" }, at: "Snapshots[0]" }
  delete: { call: elasticache:DeleteSnapshot, params: *cache }
  resources: {}
