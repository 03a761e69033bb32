import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Flink in one JVM: heap state, keyBy, exactly once, object reuse, a checkpoint a second. */
public final class FlinkPeer {
    public static void main(String[] arguments) throws Exception {
        Job.serve(FlinkPeer::start);
    }

    private static AutoCloseable start(Job job) throws Exception {
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings());
        flink.fromSource(source(job), WatermarkStrategy.noWatermarks(), job.topic())
                .map(new FlinkProgress(job))
                .keyBy(event -> event.subscriber, Types.STRING)
                .flatMap(new Fold())
                .sinkTo(sink(job));
        JobClient client = flink.executeAsync(job.name());
        var ended = client.getJobExecutionResult().handle((result, cancellation) -> true);
        return () -> client.cancel().thenCompose(cancelling -> ended).get();
    }

    private static Configuration settings() {
        return new Configuration()
                .set(StateBackendOptions.STATE_BACKEND, "hashmap")
                .set(PipelineOptions.OBJECT_REUSE, true)
                .set(PipelineOptions.GENERIC_TYPES, false) // fail rather than fall back to Kryo
                .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofSeconds(1))
                .set(CheckpointingOptions.CHECKPOINTING_CONSISTENCY_MODE, CheckpointingMode.EXACTLY_ONCE)
                .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, Path.of("checkpoints").toUri().toString())
                .set(RestartStrategyOptions.RESTART_STRATEGY, "none")
                .set(RestOptions.BIND_ADDRESS, "127.0.0.1")
                .set(JobManagerOptions.BIND_HOST, "127.0.0.1")
                .set(TaskManagerOptions.BIND_HOST, "127.0.0.1");
    }

    private static KafkaSource<Event> source(Job job) {
        return KafkaSource.<Event>builder()
                .setBootstrapServers(job.broker())
                .setTopics(job.topic())
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setDeserializer(new Decode(job))
                .setProperty("commit.offsets.on.checkpoint", "false") // FlinkProgress does it
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "10000")
                .setProperty("max.partition.fetch.bytes", "4194304")
                .setProperty("receive.buffer.bytes", "-1")
                .build();
    }

    private static KafkaSink<byte[]> sink(Job job) {
        return KafkaSink.<byte[]>builder()
                .setBootstrapServers(job.broker())
                .setRecordSerializer(KafkaRecordSerializationSchema.<byte[]>builder()
                        .setTopic(job.output())
                        .setValueSerializationSchema(new AsItIs())
                        .build())
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(job.name())
                .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
                .setProperty("transaction.timeout.ms", "120000")
                .setProperty("linger.ms", "100")
                .build();
    }

    private static final class Decode implements KafkaRecordDeserializationSchema<Event> {
        private final boolean rentals;
        private final boolean nested;
        private final boolean avro;
        private transient SourceEvents sources;

        /** A topic's name holds the style of its feed. */
        Decode(Job job) {
            rentals = job.rentals();
            nested = job.topic().contains("-nested-");
            avro = job.topic().contains("-avro-");
        }

        @Override
        public void open(DeserializationSchema.InitializationContext context) {
            sources = new SourceEvents();
        }

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> events) throws IOException {
            FlinkProgress.POSITIONS[record.partition()] = record.offset() + 1;
            byte[] value = record.value();
            Event event = avro ? sources.fromAvro(value)
                    : nested ? SourceEvents.fromNestedJson(value)
                    : Event.decode(value, rentals);
            if (event != null) {
                events.collect(event);
            }
        }

        @Override
        public TypeInformation<Event> getProducedType() {
            return Types.POJO(Event.class);
        }
    }

    private static final class AsItIs implements SerializationSchema<byte[]> {
        @Override
        public byte[] serialize(byte[] alert) {
            return alert;
        }
    }

    private static final class Fold extends RichFlatMapFunction<Event, byte[]> {
        private transient ValueState<byte[]> state;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("profile", byte[].class));
        }

        @Override
        public void flatMap(Event event, Collector<byte[]> alerts) throws Exception {
            byte[] stored = state.value();
            Profile profile = new Profile(stored);
            byte[] alert = profile.add(event);
            if (profile.bytes() != stored) { // heap state that changed in place needs no second look-up
                state.update(profile.bytes());
            }
            if (alert != null) {
                alerts.collect(alert);
            }
        }
    }
}
