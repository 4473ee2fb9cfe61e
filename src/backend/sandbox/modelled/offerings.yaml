# What AWS itself offers, and programs look up before they create something. This is a small sample, and not AWS's list.
#
# A call's response lists its `rows`, each with the members of `common` too. A parameter with the name of a row's member
# chooses the rows that agree with it. A row is repeated for each combination of the values under `each`, but a call
# that asks for another value of such a member is offered that one.

"directconnect:DescribeLocations":
  rows: [{ locationCode: EqDC2 }, { locationCode: EqSe2 }, { locationCode: EqSV5 }]

"dms:DescribeOrderableReplicationInstances":
  rows: [{ EngineVersion: "3.5.2" }]
  each: { ReplicationInstanceClass: [dms.t3.micro, dms.t3.medium, dms.c5.large] }

"rds:DescribeDBEngineVersions":
  common:
    DefaultOnly: false
    Status: available
    DBEngineDescription: A database engine
    DBEngineVersionDescription: A version of a database engine
    SupportedEngineModes: [provisioned]
    SupportsReadReplica: true
    SupportsLogExportsToCloudwatchLogs: true
  rows:
    - Engine: mysql
      EngineVersion: "5.7.44"
      DBParameterGroupFamily: mysql5.7
      ValidUpgradeTarget:
        - { Engine: mysql, EngineVersion: "8.0.34", IsMajorVersionUpgrade: true }
        - { Engine: mysql, EngineVersion: "8.0.35", IsMajorVersionUpgrade: true }
        - { Engine: mysql, EngineVersion: "8.0.36", IsMajorVersionUpgrade: true }
    - Engine: mysql
      EngineVersion: "8.0.34"
      DBParameterGroupFamily: mysql8.0
      ValidUpgradeTarget:
        - { Engine: mysql, EngineVersion: "8.0.35", IsMajorVersionUpgrade: false }
        - { Engine: mysql, EngineVersion: "8.0.36", IsMajorVersionUpgrade: false }
    - Engine: mysql
      EngineVersion: "8.0.35"
      DBParameterGroupFamily: mysql8.0
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: mysql, EngineVersion: "8.0.36", IsMajorVersionUpgrade: false }
    - Engine: mysql
      EngineVersion: "8.0.36"
      DBParameterGroupFamily: mysql8.0
    - Engine: mariadb
      EngineVersion: "10.6.17"
      DBParameterGroupFamily: mariadb10.6
      ValidUpgradeTarget:
        - { Engine: mariadb, EngineVersion: "10.11.6", IsMajorVersionUpgrade: true }
        - { Engine: mariadb, EngineVersion: "10.11.7", IsMajorVersionUpgrade: true }
    - Engine: mariadb
      EngineVersion: "10.11.6"
      DBParameterGroupFamily: mariadb10.11
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: mariadb, EngineVersion: "10.11.7", IsMajorVersionUpgrade: false }
    - Engine: mariadb
      EngineVersion: "10.11.7"
      DBParameterGroupFamily: mariadb10.11
    - Engine: postgres
      EngineVersion: "15.6"
      DBParameterGroupFamily: postgres15
      ValidUpgradeTarget:
        - { Engine: postgres, EngineVersion: "16.1", IsMajorVersionUpgrade: true }
        - { Engine: postgres, EngineVersion: "16.2", IsMajorVersionUpgrade: true }
    - Engine: postgres
      EngineVersion: "16.1"
      DBParameterGroupFamily: postgres16
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: postgres, EngineVersion: "16.2", IsMajorVersionUpgrade: false }
    - Engine: postgres
      EngineVersion: "16.2"
      DBParameterGroupFamily: postgres16
    - Engine: aurora-mysql
      EngineVersion: "5.7.mysql_aurora.2.12.2"
      DBParameterGroupFamily: aurora-mysql5.7
      ValidUpgradeTarget:
        - { Engine: aurora-mysql, EngineVersion: "8.0.mysql_aurora.3.04.1", IsMajorVersionUpgrade: true }
        - { Engine: aurora-mysql, EngineVersion: "8.0.mysql_aurora.3.05.2", IsMajorVersionUpgrade: true }
    - Engine: aurora-mysql
      EngineVersion: "8.0.mysql_aurora.3.04.1"
      DBParameterGroupFamily: aurora-mysql8.0
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: aurora-mysql, EngineVersion: "8.0.mysql_aurora.3.05.2", IsMajorVersionUpgrade: false }
    - Engine: aurora-mysql
      EngineVersion: "8.0.mysql_aurora.3.05.2"
      DBParameterGroupFamily: aurora-mysql8.0
    - Engine: aurora-postgresql
      EngineVersion: "14.10"
      DBParameterGroupFamily: aurora-postgresql14
      ValidUpgradeTarget:
        - { Engine: aurora-postgresql, EngineVersion: "15.4", IsMajorVersionUpgrade: true }
        - { Engine: aurora-postgresql, EngineVersion: "15.5", IsMajorVersionUpgrade: true }
    - Engine: aurora-postgresql
      EngineVersion: "15.4"
      DBParameterGroupFamily: aurora-postgresql15
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: aurora-postgresql, EngineVersion: "15.5", IsMajorVersionUpgrade: false }
    - Engine: aurora-postgresql
      EngineVersion: "15.5"
      DBParameterGroupFamily: aurora-postgresql15
    - Engine: docdb
      EngineVersion: "4.0.0"
      DBParameterGroupFamily: docdb4.0
      ValidUpgradeTarget:
        - { Engine: docdb, EngineVersion: "5.0.0", IsMajorVersionUpgrade: true }
    - Engine: docdb
      EngineVersion: "5.0.0"
      DBParameterGroupFamily: docdb5.0
      DefaultOnly: true
    - Engine: neptune
      EngineVersion: "1.2.1.0"
      DBParameterGroupFamily: neptune1.2
      ValidUpgradeTarget:
        - { Engine: neptune, EngineVersion: "1.3.0.0", IsMajorVersionUpgrade: true }
        - { Engine: neptune, EngineVersion: "1.3.1.0", IsMajorVersionUpgrade: true }
    - Engine: neptune
      EngineVersion: "1.3.0.0"
      DBParameterGroupFamily: neptune1.3
      DefaultOnly: true
      ValidUpgradeTarget:
        - { Engine: neptune, EngineVersion: "1.3.1.0", IsMajorVersionUpgrade: false }
    - Engine: neptune
      EngineVersion: "1.3.1.0"
      DBParameterGroupFamily: neptune1.3
    - Engine: oracle-ee
      EngineVersion: "19.0.0.0.ru-2024-01.rur-2024-01.r1"
      DBParameterGroupFamily: oracle-ee-19
      DefaultOnly: true
    - Engine: oracle-se2
      EngineVersion: "19.0.0.0.ru-2024-01.rur-2024-01.r1"
      DBParameterGroupFamily: oracle-se2-19
      DefaultOnly: true
    - Engine: sqlserver-ee
      EngineVersion: "15.00.4355.3.v1"
      DBParameterGroupFamily: sqlserver-ee-15.0
      DefaultOnly: true
    - Engine: sqlserver-ex
      EngineVersion: "15.00.4355.3.v1"
      DBParameterGroupFamily: sqlserver-ex-15.0
      DefaultOnly: true
    - Engine: sqlserver-se
      EngineVersion: "15.00.4355.3.v1"
      DBParameterGroupFamily: sqlserver-se-15.0
      DefaultOnly: true
    - Engine: db2-se
      EngineVersion: "11.5.9.0.sb00000000.r1"
      DBParameterGroupFamily: db2-se-11.5
      DefaultOnly: true

"rds:DescribeOrderableDBInstanceOptions":
  common:
    MultiAZCapable: true
    ReadReplicaCapable: true
    SupportedEngineModes: [provisioned]
    SupportedNetworkTypes: [IPV4, DUAL]
    SupportsClusters: true
    SupportsEnhancedMonitoring: true
    SupportsGlobalDatabases: true
    SupportsIAMDatabaseAuthentication: true
    SupportsIops: true
    SupportsKerberosAuthentication: true
    SupportsPerformanceInsights: true
    SupportsStorageAutoscaling: true
    SupportsStorageEncryption: true
    Vpc: true
  rows:
    - { Engine: mysql, EngineVersion: "8.0.35" }
    - { Engine: mariadb, EngineVersion: "10.11.6" }
    - { Engine: postgres, EngineVersion: "16.1" }
    - { Engine: aurora-mysql, EngineVersion: "8.0.mysql_aurora.3.04.1" }
    - { Engine: aurora-postgresql, EngineVersion: "15.4" }
    - { Engine: docdb, EngineVersion: "5.0.0" }
    - { Engine: neptune, EngineVersion: "1.3.0.0" }
    - { Engine: oracle-ee, EngineVersion: "19.0.0.0.ru-2024-01.rur-2024-01.r1" }
    - { Engine: oracle-se2, EngineVersion: "19.0.0.0.ru-2024-01.rur-2024-01.r1" }
    - { Engine: sqlserver-ee, EngineVersion: "15.00.4355.3.v1" }
    - { Engine: sqlserver-ex, EngineVersion: "15.00.4355.3.v1" }
    - { Engine: sqlserver-se, EngineVersion: "15.00.4355.3.v1" }
    - { Engine: db2-se, EngineVersion: "11.5.9.0.sb00000000.r1" }
  each:
    EngineVersion: []
    LicenseModel: []
    DBInstanceClass: [db.t3.micro, db.t3.small, db.t3.medium, db.t3.large, db.t4g.medium, db.m5.large, db.m5d.large, db.r5.large, db.r6g.large]
    StorageType: [standard, gp2, gp3, io1, io2, aurora]

"redshift:DescribeOrderableClusterOptions":
  rows: [{ ClusterVersion: "1.0" }]
  each: { ClusterType: [multi-node, single-node], NodeType: [dc2.large, dc2.8xlarge, ra3.xlplus] }
