"""The outputs that a provider would compute for a resource."""

import base64
import re
from collections.abc import Callable
from typing import Any

from pulumi_pipeline.goldens.mocks.aws.identity import ACCOUNT, Subject
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.values import Secret

Outputs = dict[str, Any]

_EC2_PREFIXES = {
    "Eip": "eipalloc",
    "Instance": "i",
    "InternetGateway": "igw",
    "LaunchTemplate": "lt",
    "NatGateway": "nat",
    "NetworkAcl": "acl",
    "NetworkInterface": "eni",
    "RouteTable": "rtb",
    "SecurityGroup": "sg",
    "Subnet": "subnet",
    "Vpc": "vpc",
    "VpcEndpoint": "vpce",
    "VpcPeeringConnection": "pcx",
}
# Addresses that are reserved for documentation.
_PUBLIC_IP, _PRIVATE_IP = "203.0.113.10", "192.0.2.10"


def computed_outputs(it: Subject) -> Outputs:
    package, _, rest = it.token.partition(":")
    module, _, kind = rest.partition(":")
    service = module.partition("/")[0]
    if package == "random":
        return {"id": it.digest(8), **_random(it, kind)}
    if package != "aws":
        return {"id": f"{it.logical_name}-id"}
    prefix = _EC2_PREFIXES.get(kind) if service == "ec2" else None
    identifier = it.existing_id or (it.prefixed(prefix) if prefix else it.name)
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", kind).lower()
    outputs = {"id": identifier, "arn": it.arn(service, f"{words}/{identifier}"), "name": it.name}
    specific = _COMPUTED.get(f"{service}:{kind}")
    return {**outputs, "region": it.region, **(specific(it) if specific else {})}


def _random(it: Subject, kind: str) -> Outputs:
    if kind == "RandomPassword":
        return {"result": Secret(SECRET), "bcryptHash": Secret(SECRET)}
    if kind == "RandomId":
        digits, prefix = it.digest(2 * it.inputs.get("byteLength", 4)), it.inputs.get("prefix", "")
        raw = bytes.fromhex(digits)
        return {
            "hex": prefix + digits,
            "dec": f"{prefix}{int.from_bytes(raw)}",
            "b64Std": prefix + base64.b64encode(raw).decode(),
            "b64Url": prefix + base64.urlsafe_b64encode(raw).decode().rstrip("="),
        }
    results = {"RandomUuid": it.uuid, "RandomInteger": it.inputs.get("min"), "RandomShuffle": None}
    return {"result": results.get(kind, it.digest(it.inputs.get("length", 8)))}


def _with_arn_as_id(arn: str) -> Outputs:
    """Return the outputs of a resource whose id is its ARN."""
    return {"id": arn, "arn": arn}


def _named(it: Subject, service: str, prefix: str) -> Outputs:
    return _with_arn_as_id(it.name if it.name.startswith("arn:") else it.arn(service, prefix + it.name))


def bucket(it: Subject) -> Outputs:
    name = str(it.inputs.get("bucket") or it.name)
    return {
        "id": name,
        "bucket": name,
        "arn": it.arn("s3", name),
        "bucketDomainName": it.host(name, "s3"),
        "bucketRegionalDomainName": it.host(name, "s3", it.region),
        "hostedZoneId": f"Z{it.digest(13).upper()}",
        "websiteDomain": it.host(f"s3-website-{it.region}"),
        "websiteEndpoint": it.host(name, f"s3-website-{it.region}"),
    }


def iam(it: Subject, kind: str) -> Outputs:
    arn = it.arn("iam", f"{kind}{it.inputs.get('path', '/')}{it.name}")
    return {"id": arn if kind == "policy" else it.name, "arn": arn, "uniqueId": it.digest(21).upper()}


def key(it: Subject) -> Outputs:
    return {"id": it.uuid, "keyId": it.uuid, "arn": it.arn("kms", f"key/{it.uuid}")}


def secret(it: Subject) -> Outputs:
    return _with_arn_as_id(it.arn("secretsmanager", f"secret:{it.name}-{it.digest(6)}"))


def cluster(it: Subject) -> Outputs:
    label = it.digest(32).upper()
    authority = {"data": base64.b64encode(b"made-up certificate").decode()}
    return {
        "arn": it.arn("eks", f"cluster/{it.name}"),
        "endpoint": f"https://{it.host(label, 'gr7', it.region, 'eks')}",
        "certificateAuthority": authority,
        "certificateAuthorities": [authority],
        "identities": [{"oidcs": [{"issuer": f"https://{it.host('oidc.eks', it.region)}/id/{label}"}]}],
        "status": "ACTIVE",
        "version": "1.31",
    }


def vpc(it: Subject) -> Outputs:
    return {
        "ownerId": ACCOUNT,
        "cidrBlock": "10.0.0.0/16",
        "ipv6CidrBlock": "2001:db8::/56",
        "defaultNetworkAclId": it.prefixed("acl"),
        "defaultRouteTableId": it.prefixed("rtb"),
        "defaultSecurityGroupId": it.prefixed("sg"),
        "mainRouteTableId": it.prefixed("rtb"),
    }


def zone(it: Subject) -> Outputs:
    zone_id = it.existing_id or f"Z{it.digest(13).upper()}"
    servers = [f"ns-{number}.example.net" for number in range(4)]
    arn = it.arn("route53", f"hostedzone/{zone_id}")
    return {"id": zone_id, "zoneId": zone_id, "arn": arn, "nameServers": servers}


def _table(it: Subject) -> Outputs:
    arn = it.arn("dynamodb", f"table/{it.name}")
    label = "2020-01-01T00:00:00.000" if it.inputs.get("streamEnabled") else ""
    return {"arn": arn, "streamLabel": label, "streamArn": label and f"{arn}/stream/{label}"}


def _function(it: Subject) -> Outputs:
    arn = it.arn("lambda", f"function:{it.name}")
    invoke = f"arn:{it.partition}:apigateway:{it.region}:lambda:path/2015-03-31/functions/{arn}/invocations"
    return {"arn": arn, "qualifiedArn": f"{arn}:1", "version": "1", "invokeArn": invoke}


def _api(it: Subject) -> Outputs:
    api = it.existing_id or it.digest(10)
    url = f"https://{it.host(api, 'execute-api', it.region)}"
    execution = it.arn("execute-api", api)
    return {
        "id": api,
        "rootResourceId": api[::-1],
        "apiEndpoint": url,
        "invokeUrl": url,
        "executionArn": execution,
    }


def _addresses(it: Subject) -> Outputs:
    return {
        "publicIp": _PUBLIC_IP,
        "privateIp": _PRIVATE_IP,
        "publicDns": it.host(f"ec2-{_PUBLIC_IP.replace('.', '-')}", it.region, "compute"),
    }


def _database(it: Subject) -> Outputs:
    host = it.host(it.name, it.digest(10), it.region, "rds")
    port = it.inputs.get("port") or (5432 if "postgres" in str(it.inputs.get("engine")) else 3306)
    endpoint = host if it.token.endswith(":Cluster") else f"{host}:{port}"
    return {
        "address": host,
        "port": port,
        "endpoint": endpoint,
        "readerEndpoint": host,
        "identifier": it.name,
    }


def _balancer(it: Subject) -> Outputs:
    return {
        **_named(it, "elasticloadbalancing", "loadbalancer/app/"),
        "dnsName": it.host(it.name, it.region, "elb"),
        "zoneId": f"Z{it.digest(13).upper()}",
    }


def _certificate(it: Subject) -> Outputs:
    options = [
        {
            "domainName": domain,
            "resourceRecordName": f"_{it.digest(8)}.{str(domain).removeprefix('*.')}.",
            "resourceRecordType": "CNAME",
            "resourceRecordValue": f"_{it.digest(8)}.acm-validations.aws.",
        }
        for domain in (it.inputs.get("domainName"), *it.inputs.get("subjectAlternativeNames", ()))
    ]
    return {**_with_arn_as_id(it.arn("acm", f"certificate/{it.uuid}")), "domainValidationOptions": options}


def _queue(it: Subject) -> Outputs:
    url = f"https://{it.host('sqs', it.region)}/{ACCOUNT}/{it.name}"
    return {"id": url, "url": url, "arn": it.arn("sqs", it.name)}


def _identity_provider(it: Subject) -> Outputs:
    return _with_arn_as_id(
        it.arn("iam", f"oidc-provider/{str(it.inputs.get('url')).removeprefix('https://')}")
    )


_COMPUTED: dict[str, Callable[[Subject], Outputs]] = {
    "acm:Certificate": _certificate,
    "alb:LoadBalancer": _balancer,
    "apigateway:RestApi": _api,
    "apigateway:Stage": _api,
    "apigatewayv2:Api": _api,
    "apigatewayv2:Stage": _api,
    "appsync:ApiKey": lambda it: {"key": Secret(SECRET)},
    "appsync:GraphQLApi": lambda it: {
        "uris": {"GRAPHQL": f"https://{it.host(it.digest(26), 'appsync-api', it.region)}/graphql"}
    },
    "cloudfront:Distribution": lambda it: {
        "domainName": f"d{it.digest(13)}.cloudfront.net",
        "hostedZoneId": f"Z{it.digest(13).upper()}",
    },
    "cloudwatch:LogGroup": lambda it: {"arn": it.arn("logs", f"log-group:{it.name}")},
    "dynamodb:Table": _table,
    "ec2:Eip": lambda it: {**_addresses(it), "allocationId": it.prefixed("eipalloc")},
    "ec2:Instance": _addresses,
    "ec2:LaunchTemplate": lambda it: {"latestVersion": 1, "defaultVersion": 1},
    "ec2:NatGateway": _addresses,
    "ec2:Subnet": lambda it: {"ownerId": ACCOUNT, "availabilityZone": f"{it.region}a"},
    "ec2:Vpc": vpc,
    "ecr:Repository": lambda it: {
        "registryId": ACCOUNT,
        "repositoryUrl": f"{it.host(ACCOUNT, 'dkr.ecr', it.region)}/{it.name}",
    },
    "ecs:Cluster": lambda it: _named(it, "ecs", "cluster/"),
    "eks:Cluster": cluster,
    "iam:AccessKey": lambda it: {"secret": Secret(SECRET), "sesSmtpPasswordV4": Secret(SECRET)},
    "iam:Group": lambda it: iam(it, "group"),
    "iam:InstanceProfile": lambda it: iam(it, "instance-profile"),
    "iam:OpenIdConnectProvider": _identity_provider,
    "iam:Policy": lambda it: iam(it, "policy"),
    "iam:Role": lambda it: iam(it, "role"),
    "iam:User": lambda it: iam(it, "user"),
    "kms:Alias": lambda it: {"arn": it.arn("kms", it.name), "targetKeyArn": key(it)["arn"]},
    "kms:Key": key,
    "lambda:Function": _function,
    "lb:LoadBalancer": _balancer,
    "rds:Cluster": _database,
    "rds:Instance": _database,
    "route53:Record": lambda it: {"fqdn": it.name},
    "route53:Zone": zone,
    "s3:Bucket": bucket,
    "s3:BucketV2": bucket,
    "s3:BucketWebsiteConfiguration": bucket,
    "s3:BucketWebsiteConfigurationV2": bucket,
    "secretsmanager:Secret": secret,
    "secretsmanager:SecretVersion": lambda it: {"versionId": it.uuid, "versionStages": ["AWSCURRENT"]},
    "sfn:StateMachine": lambda it: _named(it, "states", "stateMachine:"),
    "sns:Topic": lambda it: _named(it, "sns", ""),
    "sqs:Queue": _queue,
}
