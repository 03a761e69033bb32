import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams on its Processor API, exactly once. It trusts the record's key, so nothing is repartitioned. */
public final class StreamsPeer {
    private static final String STORE = "profiles";
    private static final int SUBSCRIBERS_A_PARTITION = 4_000_000;

    public static void main(String[] arguments) throws Exception {
        Job.serve(StreamsPeer::start);
    }

    private static AutoCloseable start(Job job) {
        // Of the built-in stores only the LRU map is a hash table in memory. It is sized not to evict.
        var store = Stores.keyValueStoreBuilder(
                Stores.lruMap(STORE, SUBSCRIBERS_A_PARTITION), Serdes.ByteArray(), Serdes.ByteArray());
        Topology topology = new Topology()
                .addSource("events", job.topic())
                .addProcessor("fold", () -> new Fold(job.rentals()), "events")
                .addStateStore(store.withCachingDisabled(), "fold")
                .addSink("alerts", job.output(), "fold");
        KafkaStreams streams = new KafkaStreams(topology, settings(job));
        streams.start();
        return streams;
    }

    private static Properties settings(Job job) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", job.broker());
        settings.put("application.id", job.name());
        settings.put("state.dir", "state");
        settings.put("default.key.serde", Serdes.ByteArraySerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 1000);
        settings.put("buffered.records.per.partition", 10_000);
        settings.put("consumer.max.poll.records", 10_000);
        settings.put("consumer.max.partition.fetch.bytes", 4 << 20);
        settings.put("consumer.receive.buffer.bytes", -1);
        // The changelog is mostly hashes, which do not compress.
        settings.put("producer.batch.size", 512 << 10);
        settings.put("producer.buffer.memory", 128L << 20);
        settings.put("producer.send.buffer.bytes", -1);
        Integer liveCommitMs = Integer.getInteger("live.commit.ms");
        if (liveCommitMs != null) {
            settings.put("commit.interval.ms", liveCommitMs);
            settings.put("poll.ms", 1);
            settings.put("producer.batch.size", 64 << 10);
            settings.put("producer.linger.ms", 0);
            settings.put("producer.retry.backoff.ms", 1);
        }
        return settings;
    }

    private static final class Fold extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
        private final boolean rentals;
        private KeyValueStore<byte[], byte[]> profiles;

        Fold(boolean rentals) {
            this.rentals = rentals;
        }

        @Override
        public void init(ProcessorContext<byte[], byte[]> context) {
            super.init(context);
            profiles = context.getStateStore(STORE);
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            Event event = Event.decode(record.value(), rentals);
            if (event == null) {
                return;
            }
            Profile profile = new Profile(profiles.get(record.key()));
            byte[] alert = profile.add(event);
            profiles.put(record.key(), profile.bytes());
            if (alert != null) {
                context().forward(record.withValue(alert));
            }
        }
    }
}
