import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Utils;

/**
 * Apache's Java client as a peer for the tests, driven by tests/support/java.rs.
 *
 * <p>A record is one line: {@code PARTITION OFFSET TIMESTAMP KEY VALUE [HEADER-NAME HEADER-VALUE]...}.
 * Bytes are "x" and then hexadecimal, or "null". The setting {@code file=PATH} loads a file of properties.
 *
 * <p>{@code consume BROKERS TOPIC [name=value...]} prints all of a topic's records.
 *
 * <p>{@code produce BROKERS [name=value...]} obeys lines on its input. {@code send TOPIC RECORD} queues a
 * record, leaving a partition or timestamp of -1 to the client. {@code flush} prints {@code PARTITION OFFSET
 * TIMESTAMP} for each record since the last one. {@code begin}, {@code commit} and {@code abort} are the
 * steps of a transaction. Every command but {@code send} ends its answer with "done".
 *
 * <p>{@code members BROKERS} starts a group member for each line of input, {@code NAME BROKERS TOPIC,...
 * [name=value...]}. Each prints {@code NAME assigned|revoked PARTITION TOPIC} and {@code NAME read PARTITION
 * OFFSET}.
 *
 * <p>{@code share BROKERS TOPIC [name=value...]} works in a share group until its input ends. It prints {@code
 * OFFSET DELIVERY-COUNT} for each job, once the broker has confirmed its acknowledgement.
 */
public final class Peer {
    private static final Duration READ_TIMEOUT = Duration.ofSeconds(90);
    private static final HexFormat HEX = HexFormat.of();
    private static final PrintWriter OUT = new PrintWriter(System.out, false, StandardCharsets.US_ASCII);

    private Peer() {}

    public static void main(String[] args) throws ExecutionException, InterruptedException, IOException {
        switch (args[0]) {
            case "produce" -> produce(properties(args, 2));
            case "consume" -> consume(args[2], properties(args, 3));
            case "members" -> members();
            case "share" -> share(args[2], properties(args, 3));
            default -> throw new IllegalArgumentException("unknown mode " + args[0]);
        }
        OUT.flush();
    }

    private static Properties properties(String[] args, int first) {
        var properties = new Properties();
        properties.put("bootstrap.servers", args[1]);
        for (String setting : Arrays.copyOfRange(args, first, args.length)) {
            String[] pair = setting.split("=", 2);
            if (pair[0].equals("file")) {
                try {
                    properties.putAll(Utils.loadProps(pair[1]));
                } catch (IOException unreadable) {
                    throw new UncheckedIOException(unreadable);
                }
            } else {
                properties.put(pair[0], pair[1]);
            }
        }
        return properties;
    }

    private static void produce(Properties properties)
            throws ExecutionException, InterruptedException, IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        var pending = new ArrayList<Future<RecordMetadata>>();
        try (var producer = new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer())) {
            if (properties.containsKey("transactional.id")) {
                producer.initTransactions();
            }
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] words = line.split(" ");
                switch (words[0]) {
                    case "send" -> {
                        pending.add(producer.send(parse(words)));
                        continue;
                    }
                    case "flush" -> {
                        producer.flush();
                        report(pending);
                    }
                    case "begin" -> producer.beginTransaction();
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    default -> throw new IllegalArgumentException("unknown command " + words[0]);
                }
                OUT.println("done");
                OUT.flush();
            }
        }
    }

    private static ProducerRecord<byte[], byte[]> parse(String[] words) {
        Integer partition = words[2].equals("-1") ? null : Integer.valueOf(words[2]);
        Long timestamp = words[4].equals("-1") ? null : Long.valueOf(words[4]);
        var record = new ProducerRecord<>(words[1], partition, timestamp, decode(words[5]), decode(words[6]));
        for (int i = 7; i < words.length; i += 2) {
            record.headers().add(new String(decode(words[i]), StandardCharsets.UTF_8), decode(words[i + 1]));
        }
        return record;
    }

    private static void report(List<Future<RecordMetadata>> pending) throws ExecutionException, InterruptedException {
        for (Future<RecordMetadata> future : pending) {
            RecordMetadata stored = future.get();
            OUT.println(stored.partition() + " " + stored.offset() + " " + stored.timestamp());
        }
        pending.clear();
    }

    private static void consume(String topic, Properties properties) {
        // Reading must not create the topic that a test expects to find.
        properties.putIfAbsent("allow.auto.create.topics", "false");
        // Closing waits for the last fetch.
        properties.putIfAbsent("fetch.max.wait.ms", "20");
        try (var consumer = new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(info -> new TopicPartition(topic, info.partition()))
                    .toList();
            if (partitions.isEmpty()) {
                throw new IllegalArgumentException("there is no topic " + topic);
            }
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            Instant deadline = Instant.now().plus(READ_TIMEOUT);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                if (Instant.now().isAfter(deadline)) {
                    throw new IllegalStateException("did not reach " + ends + " within " + READ_TIMEOUT);
                }
                consumer.poll(Duration.ofMillis(100)).forEach(Peer::print);
            }
        }
    }

    private static void members() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            var thread = new Thread(() -> member(words[0], words[2], properties(words, 3)));
            thread.setDaemon(true);
            thread.start();
        }
    }

    private static void member(String name, String topics, Properties properties) {
        try (var consumer = new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(topics.split(",")), new ConsumerRebalanceListener() {
                @Override
                public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
                    partitions.forEach(given -> printChange(name, "assigned", given));
                }

                @Override
                public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                    partitions.forEach(taken -> printChange(name, "revoked", taken));
                }
            });
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println(name + " read " + record.partition() + " " + record.offset());
                }
            }
        }
    }

    private static void share(String topic, Properties properties) throws InterruptedException {
        var input = CompletableFuture.runAsync(() -> new Scanner(System.in).hasNext());
        properties.put("share.acknowledgement.mode", "explicit");
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaShareConsumer<>(properties, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            while (!input.isDone()) {
                var jobs = consumer.poll(Duration.ofMillis(100));
                for (var job : jobs) {
                    Thread.sleep(1);
                    consumer.acknowledge(job);
                }
                for (var refusal : consumer.commitSync().values()) {
                    if (refusal.isPresent()) {
                        throw refusal.get();
                    }
                }
                jobs.forEach(job -> OUT.println(job.offset() + " " + job.deliveryCount().orElseThrow()));
                OUT.flush();
            }
        }
    }

    private static void printChange(String name, String change, TopicPartition partition) {
        System.out.println(name + " " + change + " " + partition.partition() + " " + partition.topic());
    }

    private static void print(ConsumerRecord<byte[], byte[]> record) {
        OUT.print(record.partition() + " " + record.offset() + " " + record.timestamp());
        OUT.print(" " + encode(record.key()) + " " + encode(record.value()));
        for (Header header : record.headers()) {
            OUT.print(" " + encode(header.key().getBytes(StandardCharsets.UTF_8)) + " " + encode(header.value()));
        }
        OUT.println();
    }

    private static String encode(byte[] bytes) {
        return bytes == null ? "null" : "x" + HEX.formatHex(bytes);
    }

    private static byte[] decode(String word) {
        return word.equals("null") ? null : HEX.parseHex(word, 1, word.length());
    }
}
