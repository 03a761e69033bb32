"""One real broker that is run as an operator's is: with ACLs, logins that end, a topic policy and short time-outs.

Its plain port is an administrator's. Ebbwatch logs in on the other as `USER`, who has no right until one is granted.
"""

from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)

from tests.support.servers import POM, KafkaCluster, maven_jars, run_checked

USERS, PASSWORD = ("ebbwatch", "throttled"), "strict-s3cret"
LOGIN_SECONDS, TRANSACTIONAL_ID_SECONDS = 4, 6
DOCUMENTED_RIGHTS = {
    "TOPIC": ("CREATE", "DESCRIBE_CONFIGS", "READ", "WRITE", "DELETE"),
    "GROUP": ("READ",),
    "TRANSACTIONAL_ID": ("WRITE",),
}


def strict_cluster(folder):
    source, jars = Path(__file__).with_name("ManagedPolicy.java"), maven_jars(POM)
    run_checked(["java", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-cp", _expanded(jars), "-d", folder, source])
    users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.login.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
        "connections.max.reauth.ms": LOGIN_SECONDS * 1000,
        "create.topic.policy.class.name": "ManagedPolicy",
        "alter.config.policy.class.name": "ManagedPolicy",
        "transaction.max.timeout.ms": 60_000,
        "transactional.id.expiration.ms": TRANSACTIONAL_ID_SECONDS * 1000,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
        "producer.id.expiration.ms": 2000,
        "producer.id.expiration.check.interval.ms": 500,
        "quota.window.num": 3,
        "log.segment.delete.delay.ms": 0,
    }
    return KafkaCluster(
        folder, extra_listeners={"LOGIN": "SASL_PLAINTEXT"}, extra_properties=properties, extra_classes=folder
    )


def _expanded(class_path):
    return ":".join(map(str, Path(class_path).parent.glob("kafka-clients-*.jar")))


def administrator(address):
    return AdminClient({"bootstrap.servers": address, "log_level": 0, "allow.auto.create.topics": False})


def grant(cluster, user, namespace, rights=DOCUMENTED_RIGHTS):
    prefix, allow = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
    bindings = [
        AclBinding(ResourceType[kind], namespace, prefix, f"User:{user}", "*", AclOperation[right], allow)
        for kind, operations in rights.items()
        for right in operations
    ]
    admin = administrator(cluster.address)
    for done in admin.create_acls(bindings).values():
        done.result(60)


def configure(admin, topics, settings):
    entries = [
        ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET) for key, value in settings.items()
    ]
    resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in topics]
    for change in admin.incremental_alter_configs(resources).values():
        change.result(60)


def set_quotas(cluster, entity, name, **rates):
    """`entity` is "users" or "clients". A rate of None removes that quota."""
    added = ",".join(f"{key}={rate}" for key, rate in rates.items() if rate)
    removed = ",".join(key for key, rate in rates.items() if not rate)
    change = ["--add-config", added] * bool(added) + ["--delete-config", removed] * bool(removed)
    who = ["--entity-type", entity, "--entity-name", name]
    cluster.tool("kafka.admin.ConfigCommand", "--bootstrap-server", cluster.address, "--alter", *who, *change)
