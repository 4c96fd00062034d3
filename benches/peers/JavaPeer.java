import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** The Java client of the benchmark: see README.md. Idempotence, acks=all and checksums are its defaults. */
public final class JavaPeer {
    private static final String TOPIC = System.getenv("TOPIC");
    private static final String GROUP = System.getenv("GROUP");
    private static final String SHARE_GROUP = System.getenv("SHARE_GROUP");
    private static final String TRANSACTIONAL_ID = System.getenv("TRANSACTIONAL_ID");
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    private JavaPeer() {}

    public static void main(String[] arguments) throws Exception {
        long records = number("RECORDS");
        switch (arguments[0]) {
            case "produce" -> produce(records);
            case "consume" -> System.out.println(SHARE_GROUP == null ? consume(records) : work(records));
            default -> latency(records);
        }
        System.exit(0);
    }

    private static int number(String name) {
        return Integer.parseInt(System.getenv(name));
    }

    /** The lines of a file, in turn and without end. With no file, each is null. */
    private static final class Lines {
        private final byte[][] lines;
        private int next;

        Lines(String variable) throws Exception {
            String file = System.getenv(variable);
            lines = file == null
                    ? new byte[1][]
                    : Files.readAllLines(Path.of(file)).stream()
                            .map(line -> line.getBytes(StandardCharsets.UTF_8))
                            .toArray(byte[][]::new);
        }

        byte[] next() {
            if (next == lines.length) {
                next = 0;
            }
            return lines[next++];
        }
    }

    private static Map<String, Object> common() {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", System.getenv("BROKERS"));
        if (System.getenv("CA") != null) {
            settings.put("security.protocol", "SSL");
            settings.put("ssl.truststore.type", "PEM");
            settings.put("ssl.truststore.location", System.getenv("CA"));
        }
        return settings;
    }

    private static KafkaProducer<byte[], byte[]> producer() {
        Map<String, Object> settings = common();
        // It takes a whole batch's memory for each partition at once, out of 32 MiB.
        settings.put("batch.size", Math.min(number("BATCH_BYTES"), (16 << 20) / number("PARTITIONS")));
        settings.put("linger.ms", number("LINGER_MS"));
        settings.put("compression.type", System.getenv("CODEC"));
        if (TRANSACTIONAL_ID != null) {
            settings.put("transactional.id", TRANSACTIONAL_ID);
        }
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private static KafkaConsumer<ByteBuffer, ByteBuffer> consumer() {
        Map<String, Object> settings = common();
        settings.put("fetch.max.bytes", number("FETCH_BYTES"));
        settings.put("max.partition.fetch.bytes", number("FETCH_BYTES"));
        settings.put("receive.buffer.bytes", -1);
        settings.put("max.poll.records", 10_000);
        settings.put("isolation.level", "read_committed");
        settings.put("auto.offset.reset", "earliest");
        if (GROUP != null) {
            settings.put("group.id", GROUP);
        }
        KafkaConsumer<ByteBuffer, ByteBuffer> consumer =
                new KafkaConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer());
        if (GROUP != null) {
            consumer.subscribe(List.of(TOPIC));
        } else {
            consumer.assign(IntStream.range(0, number("PARTITIONS")).mapToObj(index -> new TopicPartition(TOPIC, index)).toList());
        }
        return consumer;
    }

    private static void produce(long records) throws Exception {
        KafkaProducer<byte[], byte[]> producer = producer();
        Lines keys = new Lines("KEYS");
        Lines values = new Lines("VALUES");
        AtomicLong stored = new AtomicLong();
        Callback count = (metadata, failure) -> stored.addAndGet(failure == null ? 1 : 0);
        long step = TRANSACTIONAL_ID == null ? records : number("COMMIT_RECORDS");
        if (TRANSACTIONAL_ID != null) {
            producer.initTransactions();
        }
        for (long first = 0; first < records; first += step) {
            if (TRANSACTIONAL_ID != null) {
                producer.beginTransaction();
            }
            for (long index = first; index < Math.min(first + step, records); index++) {
                producer.send(new ProducerRecord<>(TOPIC, keys.next(), values.next()), count);
            }
            if (TRANSACTIONAL_ID != null) {
                producer.commitTransaction();
            }
        }
        producer.flush();
        if (stored.get() != records) {
            throw new IllegalStateException(stored + " of " + records + " records were stored");
        }
    }

    private static long consume(long records) {
        KafkaConsumer<ByteBuffer, ByteBuffer> consumer = consumer();
        long bytes = 0;
        for (long count = 0; count < records; ) {
            for (ConsumerRecord<ByteBuffer, ByteBuffer> record : consumer.poll(PATIENCE)) {
                count++;
                bytes += record.value().remaining();
            }
        }
        if (GROUP != null) {
            consumer.commitSync();
        }
        return bytes;
    }

    /** Each poll acknowledges the records of the one before. */
    private static long work(long records) {
        Map<String, Object> settings = common();
        settings.put("group.id", SHARE_GROUP);
        settings.put("fetch.max.bytes", number("FETCH_BYTES"));
        settings.put("receive.buffer.bytes", -1);
        settings.put("max.poll.records", number("SHARE_RECORDS"));
        KafkaShareConsumer<ByteBuffer, ByteBuffer> consumer =
                new KafkaShareConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer());
        consumer.subscribe(List.of(TOPIC));
        long bytes = 0;
        for (long count = 0; count < records; ) {
            for (ConsumerRecord<ByteBuffer, ByteBuffer> record : consumer.poll(PATIENCE)) {
                count++;
                bytes += record.value().remaining();
            }
        }
        consumer.commitSync().values().forEach(refusal -> refusal.ifPresent(cause -> {
            throw cause;
        }));
        return bytes;
    }

    private static void latency(long records) throws Exception {
        KafkaProducer<byte[], byte[]> producer = producer();
        KafkaConsumer<ByteBuffer, ByteBuffer> consumer = consumer();
        Lines keys = new Lines("KEYS");
        Lines values = new Lines("VALUES");
        StringBuilder times = new StringBuilder();
        for (long index = 0; index < records; index++) {
            long start = System.nanoTime();
            Future<RecordMetadata> report = producer.send(new ProducerRecord<>(TOPIC, keys.next(), values.next()));
            if (consumer.poll(PATIENCE).isEmpty()) {
                throw new IllegalStateException("a record did not arrive");
            }
            times.append(System.nanoTime() - start).append('\n');
            report.get();
        }
        System.out.print(times);
    }
}
