"""Results for the lookups that most AWS programs make."""

import base64
from collections.abc import Callable
from dataclasses import replace

from pulumi_pipeline.goldens.mocks.aws import resources
from pulumi_pipeline.goldens.mocks.aws.identity import ACCOUNT, Subject
from pulumi_pipeline.goldens.mocks.aws.policy_document import policy_document
from pulumi_pipeline.goldens.mocks.aws.resources import Outputs
from pulumi_pipeline.model.redaction import SECRET

_ZONES = "abc"


def _caller(it: Subject) -> Outputs:
    arn = it.arn("iam", "user/goldens")
    return {"id": ACCOUNT, "accountId": ACCOUNT, "arn": arn, "userId": it.digest(21).upper()}


def _region(it: Subject) -> Outputs:
    region = it.inputs.get("name") or it.region
    endpoint = it.host("ec2", region)
    return {"id": region, "name": region, "region": region, "description": region, "endpoint": endpoint}


def _zones(it: Subject) -> Outputs:
    excluded = it.inputs.get("excludeNames") or ()
    zones = {f"{it.region}{letter}": f"az{number}" for number, letter in enumerate(_ZONES, 1)}
    names = [name for name in zones if name not in excluded]
    return {
        "id": it.region,
        "names": names,
        "zoneIds": [zones[name] for name in names],
        "groupNames": [it.region],
    }


def _ec2(it: Subject, prefix: str, kind: str) -> Outputs:
    identifier = it.inputs.get("id") or it.prefixed(prefix)
    return {"id": identifier, "arn": it.arn("ec2", f"{kind}/{identifier}"), "ownerId": ACCOUNT, "tags": {}}


def _subnet(it: Subject) -> Outputs:
    # The last digit of each id from `_several` picks the zone, so that three subnets span three zones.
    place = ord(str(it.inputs.get("id") or "0")[-1]) % len(_ZONES)
    return {
        **_ec2(it, "subnet", "subnet"),
        "vpcId": it.prefixed("vpc"),
        "cidrBlock": f"10.0.{place}.0/24",
        "availabilityZone": it.region + _ZONES[place],
    }


def _several(it: Subject, prefix: str) -> Outputs:
    return {"id": it.region, "ids": [f"{it.prefixed(prefix)[:-1]}{place}" for place in range(len(_ZONES))]}


def _image(it: Subject) -> Outputs:
    return {
        **_ec2(it, "ami", "image"),
        "imageId": it.prefixed("ami"),
        "name": "example",
        "architecture": "x86_64",
        "rootDeviceName": "/dev/xvda",
    }


def _organization(it: Subject) -> Outputs:
    organization = f"o-{it.digest(10)}"
    arn = it.arn("organizations", f"account/{organization}/{ACCOUNT}")
    account = {
        "id": ACCOUNT,
        "arn": arn,
        "name": "management",
        "email": "aws@example.com",
        "status": "ACTIVE",
    }
    root = f"r-{it.digest(4)}"
    return {
        "id": organization,
        "arn": it.arn("organizations", f"organization/{organization}"),
        "featureSet": "ALL",
        "masterAccountId": ACCOUNT,
        "masterAccountArn": arn,
        "masterAccountEmail": account["email"],
        "accounts": [account],
        "nonMasterAccounts": [],
        "roots": [
            {"id": root, "name": "Root", "arn": it.arn("organizations", f"root/{organization}/{root}")}
        ],
    }


def _sso_instances(it: Subject) -> Outputs:
    arn = it.arn("sso", f"instance/ssoins-{it.digest(16)}")
    return {"id": it.region, "arns": [arn], "identityStoreIds": [f"d-{it.digest(10)}"]}


def _permission_set(it: Subject) -> Outputs:
    arn = it.arn("sso", f"permissionSet/ssoins-{it.digest(16)}/ps-{it.digest(16)}")
    return {"id": arn, "arn": arn, "name": it.name}


def _registry_login(it: Subject) -> Outputs:
    return {
        "id": it.region,
        "userName": "AWS",
        "password": SECRET,
        "authorizationToken": base64.b64encode(f"AWS:{SECRET}".encode()).decode(),
        "proxyEndpoint": f"https://{it.host(ACCOUNT, 'dkr.ecr', it.region)}",
    }


def _like(token: str) -> Callable[[Subject], Outputs]:
    """Make a lookup whose result has the same fields as a resource of this type."""
    return lambda it: resources.computed_outputs(replace(it, token=token, logical_name=it.name))


_BY_NAME: dict[str, Callable[[Subject], Outputs]] = {
    "acm/getCertificate": _like("aws:acm:Certificate"),
    "dynamodb/getTable": _like("aws:dynamodb:Table"),
    "ec2/getAmi": _image,
    "ec2/getRouteTable": lambda it: {**_ec2(it, "rtb", "route-table"), "routeTableId": it.prefixed("rtb")},
    "ec2/getSecurityGroup": lambda it: {**_ec2(it, "sg", "security-group"), "name": it.name},
    "ec2/getSubnet": _subnet,
    "ec2/getSubnets": lambda it: _several(it, "subnet"),
    "ec2/getVpc": lambda it: {**resources.vpc(it), **_ec2(it, "vpc", "vpc")},
    "ecr/getAuthorizationToken": _registry_login,
    "ecr/getCredentials": _registry_login,
    "eks/getCluster": _like("aws:eks:Cluster"),
    "eks/getClusterAuth": lambda it: {"id": it.name, "token": SECRET},
    "iam/getPolicy": _like("aws:iam:Policy"),
    "iam/getPolicyDocument": policy_document,
    "iam/getRole": _like("aws:iam:Role"),
    "identitystore/getGroup": lambda it: {"id": it.uuid, "groupId": it.uuid},
    "identitystore/getUser": lambda it: {"id": it.uuid, "userId": it.uuid},
    "index/getAvailabilityZones": _zones,
    "index/getCallerIdentity": _caller,
    "index/getPartition": lambda it: {"id": it.partition, "partition": it.partition, "dnsSuffix": it.domain},
    "index/getRegion": _region,
    "kms/getAlias": lambda it: {**_like("aws:kms:Alias")(it), "targetKeyId": it.uuid},
    "kms/getKey": resources.key,
    "organizations/getOrganization": _organization,
    "route53/getZone": _like("aws:route53:Zone"),
    "s3/getBucket": resources.bucket,
    "secretsmanager/getSecret": _like("aws:secretsmanager:Secret"),
    "ssoadmin/getInstances": _sso_instances,
    "ssoadmin/getPermissionSet": _permission_set,
}

LOOKUPS = {f"aws:{name}:{name.partition('/')[2]}": answer for name, answer in _BY_NAME.items()}
