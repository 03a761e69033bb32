import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what managed clusters do: any segment setting on "serverless" topics, and elsewhere small segments. */
public class ManagedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.resource().name(), request.configs());
    }

    private void check(String topic, Map<String, String> configs) {
        configs.forEach((name, value) -> {
            boolean isSmall = name.equals("segment.bytes") && Long.parseLong(value) < 50 << 20;
            if (isSmall || name.startsWith("segment.") && topic.contains("serverless")) {
                throw new PolicyViolationException(name + " cannot be set to " + value);
            }
        });
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
