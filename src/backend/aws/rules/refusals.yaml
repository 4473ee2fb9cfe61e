# Calls that the guard refuses even when they could be undone. Each is a glob over `service:Operation`.
# `reads` and `writes` say which calls a glob applies to, and `except` takes some out again.
- why: it changes the account as a whole
  writes: [
    "account:*", "billing:*", "controltower:*", "organizations:*", "service-quotas:*", "support:*", "taxsettings:*",
    "*:*AccountAlias", "*:*AccountAttribute*", "*:*AccountConfiguration", "*:*AccountPasswordPolicy", "*:*AccountPolicy",
    "*:*AccountPreferences", "*:*AccountSetting*", "*:*AccountSubscription", "*:*AdminAccount", "*:*AdministratorAccount",
    "*:*DelegatedAdmin*", "*:*Organization*", "*:*PublicAccessBlockConfiguration", "*:*BlockPublicAccess*", "*:*RegistryPolicy",
    "*:*ServiceSetting", "*:PutAccount*", "*:SetAccount*", "*:UpdateAccount*", "*:CreateDefault*", "*:PutDefault*",
    "*:RegisterDefault*", "*:AssociateDefaultView", "*:SetDefaultAuthorizer", "*:UpdateDefaultAutoScalingConfiguration",
    "*:*Defaults", "*:PutEncryptionConfig*", "*:*LoggingOptions", "*:UpdateGlobalSettings", "*:UpdateRegionSettings",
    "accessanalyzer:CreateAnalyzer", "auditmanager:*Account", "bedrock:*ModelInvocationLoggingConfiguration",
    "config:*ConfigurationRecorder", "config:*DeliveryChannel", "config:*RetentionConfiguration", "detective:CreateGraph",
    "devops-guru:Update*", "ec2:*Default*", "ec2:*SpotDatafeedSubscription", "ecr:*ReplicationConfiguration",
    "ecr:PutRegistryScanningConfiguration", "glue:PutDataCatalogEncryptionSettings", "glue:*ResourcePolicy",
    "guardduty:CreateDetector", "iam:*ServiceLinkedRole", "iam:SetSecurityTokenServicePreferences", "inspector2:Enable",
    "inspector2:Disable", "lakeformation:PutDataLakeSettings", "macie2:*Macie*", "resource-explorer-2:*Index*",
    "s3control:*PublicAccessBlock", "securityhub:*SecurityHub*", "securitylake:*DataLake", "ses:SetActiveReceiptRuleSet",
    "sso-admin:*Instance", "rbin:CreateRule", "dlm:CreateLifecyclePolicy",
  ]
- why: it buys something, or binds the account for a time
  writes: [
    "*:Purchase*", "*:*Reserved*", "*:*CapacityReservation*", "*:*SavingsPlan", "*:RenewOffering", "*:Reserve*",
    "*:Create*Order", "*:*ProvisionedModelThroughput", "*:*FoundationModelAgreement", "*:*ProductSubscription",
    "*:CreateReservation", "*:CreateSubscription", "*:CreateAddonSubscription", "*:CreateEksAnywhereSubscription",
    "*:*PhoneNumber", "marketplace-*:*", "pricing-plan-manager:*", "route53domains:*", "shield:*Subscription",
    "directconnect:Create*Connection", "directconnect:CreateLag", "directconnect:CreateInterconnect", "ec2:AllocateHosts",
    "outposts:Create*", "snowball:Create*", "acm-pca:CreateCertificateAuthority",
  ]
- why: it keeps an object from being deleted
  writes: [
    "*:*VaultLock*", "*:*LegalHold", "*:Lock*", "s3:PutObjectLockConfiguration", "s3:PutObjectRetention",
    "ec2:EnableImageDeregistrationProtection", "*:SetTerminationProtection", "*:EnableDeletionProtection",
  ]
- why: it is a read that acts
  reads: [
    "*:Test*", "*:Start*", "*:Stop*", "*:BatchStart*", "*:Execute*", "*:Confirm*",
  ]
  except: [
    "b2bi:Test*", "events:TestEventPattern", "logs:Test*", "route53:TestDNSAnswer", "*:TestRender*", "*:TestAuthorization",
    "macie2:TestCustomDataIdentifier",
  ]
- why: its answer is a credential
  reads: &credentials [
    "*:*Credentials", "*:Get*CredentialsFor*", "*:Get*CredentialsWith*", "*:Get*Token", "*:Get*TokenFor*", "*:GetTokensFrom*",
    "*:*PresignedURL", "*:*Presigned*Url", "*:*LoginUrl", "*:*EmbedUrl*", "*:GetAuthenticationUrl", "*:GetSigned*Url",
    "*:Get*AccessDetails", "*:Get*MasterUserPassword", "*:GetChallengePassword", "*:GetResourceApiKey", "credentialbroker:Get*",
    "deadline:Assume*", "sso:*", "sso-oidc:*", "s3:CreateSession", "s3control:GetDataAccess", "gamelift:Get*Access",
    "lightsail:DownloadDefaultKeyPair", "iam:CreateServiceSpecificCredential", "iam:ResetServiceSpecificCredential",
    "secretsmanager:BatchGetSecretValue",
  ]
  writes: *credentials
  # The guard swaps the keys of these for dummies, and the others are no credentials.
  except: ["sts:GetSessionToken", "sts:GetFederationToken", "waf*:GetChangeToken", "*:Delete*", "*:List*", "*:Update*", "*:Import*"]
